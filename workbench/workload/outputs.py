"""What a run gives."""

import html
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from workbench.results.result import DataFrame, Displayable, make_frame


class Outputs(Displayable, dict[Any, Any]):
    """The writable bindings after a run, under the keys that they were passed with."""

    options: Mapping[str, Any]
    unprinted: int = 0
    """How many calls of debugPrintfEXT were left out of `printed`."""

    @cached_property
    def printed(self) -> list[str]:
        """The lines from debugPrintfEXT: by step, workgroup and invocation, then as printed."""
        return []

    @property
    def frame(self) -> DataFrame:
        rows = (
            (str(key), type(e).__name__, getattr(e, "dtype", None), getattr(e, "shape", None))
            for key, e in self.items()
        )
        return make_frame(rows, ("name", "type", "dtype", "shape"))

    def __repr__(self) -> str:
        return dict.__repr__(self)

    def _repr_html_(self) -> str:
        items = (f"{key}: {value!r}" for key, value in self.items())
        shown = "".join(f"<pre>{html.escape(item[:2000])}</pre>" for item in items)
        if text := printed_text(self):
            shown += f"<details><summary>Printed</summary><pre>{html.escape(text)}</pre></details>"
        return shown

    def __missing__(self, key: Any) -> Any:
        raise KeyError(f"{key!r} is not an output. The outputs are: {', '.join(map(repr, self))}.")


def printed_text(outputs: Outputs) -> str:
    """What debugPrintfEXT printed, and how much was left out."""
    lines = list(outputs.printed)
    if outputs.unprinted:
        lines.append(
            f"{outputs.unprinted:,} more calls of debugPrintfEXT were left out. To keep them, "
            "raise the option instrument.max_printed."
        )
    return "\n".join(lines)
