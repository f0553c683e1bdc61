"""How shaders differ in source and in settings: unified diffs, and names that tell them apart."""

import difflib
import re
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

from workbench.data.configs import in_words
from workbench.shader.provenance import Provenance
from workbench.system.files import distinct_endings

_CONTEXT = 3
_SETTINGS = ("local_size", "subgroup_size", "optimize", "target_env", "passes")
_LONGEST_MARK = 60


def text_diff(before: str, after: str, key: Callable[[str], str] = str) -> str:
    """A unified diff, empty if nothing differs. Lines with the same `key` count as equal."""
    old, new = _lines(before), _lines(after)
    # Long listings repeat few distinct lines, on which exact matching is quadratic.
    hurry = len(old) + len(new) > 3000
    matcher = difflib.SequenceMatcher(None, [*map(key, old)], [*map(key, new)], autojunk=hurry)
    lines = []
    for group in matcher.get_grouped_opcodes(_CONTEXT):
        a, b, end_a, end_b = group[0][1], group[0][3], group[-1][2], group[-1][4]
        lines.append(f"@@ -{_span(a, end_a)} +{_span(b, end_b)} @@")
        for tag, old_from, old_to, new_from, new_to in group:
            if tag == "equal":
                lines += [f" {line}" for line in new[new_from:new_to]]
            else:
                lines += [f"-{line}" for line in old[old_from:old_to]]
                lines += [f"+{line}" for line in new[new_from:new_to]]
    return "\n".join(lines)


def _lines(text: str) -> list[str]:
    """The lines as a compiler numbers them. `splitlines` would also break at a form feed."""
    return re.split(r"\r?\n", text.removesuffix("\n")) if text else []


def _span(start: int, end: int) -> str:
    """A hunk's range of lines. One that has none is placed after the line before it."""
    return f"{start + 1 if end > start else start},{end - start}"


def source_diff(before: Provenance, after: Provenance) -> str:
    """The settings that differ, and then a diff of each file, with that file's line numbers."""
    old, new = _settings(before), _settings(after)
    settings = [f"-{line}" for line in old if line not in new]
    settings += [f"+{line}" for line in new if line not in old]
    main = PurePath(after.get("path") or after["shader"]).name
    if after["parameters"]:
        main += ", as its template expands"
    parts = [
        ("settings", "\n".join(settings)),
        (main, text_diff(before["source"], after["source"])),
    ]
    # Two copies of a shader have their includes in two folders.
    unpaired = [path for path in before["includes"] if path not in after["includes"]]
    for path, text in after["includes"].items():
        name, earlier = PurePath(path).name, path
        if path not in before["includes"]:
            earlier = next((each for each in unpaired if PurePath(each).name == name), path)
            unpaired = [each for each in unpaired if each != earlier]
        parts.append((name, text_diff(before["includes"].get(earlier, ""), text)))
    parts += [(PurePath(path).name, text_diff(before["includes"][path], "")) for path in unpaired]
    return "\n".join(f"=== {name}\n{diff}" for name, diff in parts if diff)


def _settings(origin: Provenance) -> list[str]:
    return [f"// {key} = {value}" for key, value in _values(origin).items() if value is not None]


def _values(origin: Provenance) -> dict[str, Any]:
    values = origin["parameters"] | origin["defines"] | origin["constants"]
    values.pop("YAML_SRC_FULLPATH", None)
    return values | {key: origin.get(key) for key in _SETTINGS}


def told_apart(namesakes: Sequence[Provenance]) -> list[str]:
    """A name for each of some shaders with one name: with its file, its settings or a number."""
    name = namesakes[0]["shader"]
    if len(namesakes) == 1:
        return [name]
    values = [_values(each) for each in namesakes]
    keys = dict.fromkeys(key for each in values for key in each)
    differing = [key for key in keys if len({repr(each.get(key)) for each in values}) > 1]
    files = distinct_endings([each.get("path") or name for each in namesakes])
    settings = [
        in_words({key: each[key] for key in differing if each.get(key) is not None})
        for each in values
    ]
    for marks in (files, settings):
        if len(set(marks)) == len(marks) and max(map(len, marks)) <= _LONGEST_MARK:
            return [f"{name} ({mark})" if mark and mark != name else name for mark in marks]
    return [f"{name} ({number})" for number in range(1, len(namesakes) + 1)]
