"""What a run gives."""

from __future__ import annotations

import html
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from workbench.model.results import Result, make_frame

if TYPE_CHECKING:
    from pandas import DataFrame


class Outputs(Result, dict[Any, Any]):
    """The writable bindings after a run, under the keys that they were passed with."""

    options: Mapping[str, Any]

    @property
    def frame(self) -> DataFrame:
        rows = [
            {
                "name": str(key),
                "type": type(value).__name__,
                "dtype": getattr(value, "dtype", None),
                "shape": getattr(value, "shape", None),
            }
            for key, value in self.items()
        ]
        return make_frame(rows, ("name", "type", "dtype", "shape"))

    def __repr__(self) -> str:
        return dict.__repr__(self)

    def _repr_html_(self) -> str:
        items = (f"{key}: {value!r}" for key, value in self.items())
        return "".join(f"<pre>{html.escape(item[:2000])}</pre>" for item in items)

    def __missing__(self, key: Any) -> Any:
        raise KeyError(f"{key!r} is not an output. The outputs are: {', '.join(map(repr, self))}.")
