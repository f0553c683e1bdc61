"""Changing a local size that the source states as a literal.

The compiler folds `gl_WorkGroupSize` into the code, so the source is changed, and not the module.
"""

import re
from collections.abc import Sequence

from workbench.spirv.source_text import without_comments

_ARGUMENTS = r"((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)"
_GLSL = re.compile(rf"\blayout\s*\({_ARGUMENTS}\)\s*in\s*;")
_HLSL = re.compile(rf"\bnumthreads\s*\({_ARGUMENTS}\)", re.IGNORECASE)
_TOP_LEVEL_COMMA = re.compile(r",(?![^()]*\))")


def rewrite(texts: Sequence[str], sizes: Sequence[int | None], language: str) -> tuple[str, ...]:
    """`texts` with the axes that are not None set. Every line keeps its number."""
    pattern = _GLSL if language == "glsl" else _HLSL
    results, changed = [], False
    for text in texts:
        for found in reversed(list(pattern.finditer(without_comments(text)))):
            items = [" ".join(item.split()) for item in _TOP_LEVEL_COMMA.split(found[1])]
            if language != "glsl":
                stated = zip(sizes, [*items, "1", "1"], strict=False)
                items = [str(size or item) for size, item in stated]
            elif "local_size_" in found[1]:
                wanted = _qualifiers(sizes)
                items = [i for i in items if i.partition("=")[0].strip() not in wanted]
                items += wanted.values()
            else:
                continue
            breaks = ("\\\n" if "\\\n" in found[1] else "\n") * found[1].count("\n")
            inside = ", ".join(items).replace("\\", "") + breaks
            text, changed = text[: found.start(1)] + inside + text[found.end(1) :], True
        results.append(text)
    if not changed and language == "glsl":
        # No declaration means 1 by 1 by 1. One must precede any use of gl_WorkGroupSize.
        declaration = f"layout({', '.join(_qualifiers(sizes).values())}) in; "
        results[0] = re.sub(r"(?=\bvoid\s+main\b)", declaration, results[0], count=1)
    return tuple(results)


def _qualifiers(sizes: Sequence[int | None]) -> dict[str, str]:
    pairs = zip("xyz", sizes, strict=True)
    return {f"local_size_{axis}": f"local_size_{axis} = {size}" for axis, size in pairs if size}
