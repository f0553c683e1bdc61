"""The dtypes that a template declares its samplers with, which the GLSL that it gives has lost."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from workbench.compiler.templates.expanding import expand
from workbench.compiler.templates.helpers import default_environment

_MARKED = re.compile(r"sampler\dD@(\w+)\s+(\w+)")


def formats_of_samplers(template: str, parameters: Mapping[str, Any], name: str) -> dict[str, str]:
    """Each sampler's format by name, from expanding again with the dtype after each type."""
    environment = default_environment()
    marking = {
        "SAMPLER_T": {
            dimensions: {dtype: f"{word}@{dtype}" for dtype, word in words.items()}
            for dimensions, words in environment["SAMPLER_T"].items()
        },
        "layout_declare_sampler": _marking(environment["layout_declare_sampler"]),
        "layout_declare_tensor": _marking(environment["layout_declare_tensor"]),
    }
    text, _ = expand(template, {**marking, **parameters}, name)
    return {own: environment["IMAGE_FORMAT"][dtype] for dtype, own in _MARKED.findall(text)}


def _marking(helper: Callable[..., str]) -> Callable[..., str]:
    def marked(*positional: Any, **named: Any) -> str:
        dtype = inspect.signature(helper).bind(*positional, **named).arguments["dtype"]
        return re.sub(r"sampler\dD", rf"\g<0>@{dtype}", helper(*positional, **named), count=1)

    return marked
