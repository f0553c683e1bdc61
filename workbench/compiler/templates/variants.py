"""Reading the YAML that lists a template's variants."""

import itertools
import re
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from workbench.errors import TemplateError, suggest
from workbench.system.files import decode, quoted_line, read_bytes

ADDED_PARAMETERS = ("NAME", "VARIANT_NAME", "YAML_SRC_FULLPATH")
"""They say which variant it is, and are not for tuning."""
_DEFAULTS = "parameter_names_with_default_values"
_AXES = "generate_variant_forall"
_ENTRIES = "shader_variants"
_MOST_VARIANTS = 50_000
_MOST_EXPANDED = 4_000_000
"""Values and characters in a file, with every alias written out."""
_MOST_DEPTH = 100

Parameters = dict[str, Any]
Choice = tuple[Parameters, str]
"""The parameters that one point of an axis sets, and its suffix."""


class _Mapping(dict[Any, Any]):
    """A YAML mapping that remembers its line."""

    line = 1


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Builds plain data only, and refuses a repeated key."""


def _construct(loader: Any, node: yaml.MappingNode) -> _Mapping:
    seen = set()
    for key, _ in node.value:
        if isinstance(key.value, Hashable):
            if key.value in seen:
                problem = f"The key {key.value!r} is repeated"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
    mapping = _Mapping(loader.construct_mapping(node, deep=True))
    mapping.line = node.start_mark.line + 1
    return mapping


_Loader.add_constructor(yaml.resolver.BaseResolver.DEFAULT_MAPPING_TAG, _construct)


class _MalformedError(Exception):
    def __init__(self, where: Any, message: str) -> None:
        super().__init__(message)
        self.line = getattr(where, "line", 1)


def _check_room(count: int, room: int, where: Any) -> None:
    """Refuse `count` variants, before they are made, if the file has room for fewer."""
    if count > room:
        message = f"This makes over {_MOST_VARIANTS:,} variants, the most that a file may have."
        raise _MalformedError(where, message)


def _check_extent(text: str) -> None:
    """Refuse a file that its aliases make vast, or whose nesting would crash the loader."""
    total = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            anchored[event.anchor] = _MOST_EXPANDED  # An alias inside it would be endless.
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = total - start
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1 + len(event.value)
            total += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += anchored.get(event.anchor, 0)
        if total > _MOST_EXPANDED or len(opened) > _MOST_DEPTH:
            problem = (
                f"With its aliases written out, the file passes {_MOST_EXPANDED:,} characters "
                f"or {_MOST_DEPTH} levels"
            )
            mark: Any = event.start_mark
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def read_variants(path: Path) -> dict[str, list[Parameters]]:
    """Each stem's variants, as parameters with the variant's name under "NAME".

    A YAML file that describes no template, such as a CI configuration, gives nothing.
    """
    text = decode(read_bytes(path, TemplateError))
    if _DEFAULTS not in text and _ENTRIES not in text:
        return {}
    try:
        _check_extent(text)
        stems = _expect(yaml.load(text, _Loader) or _Mapping(), dict, None, "The file")
        found, room = {}, _MOST_VARIANTS
        for stem in stems:
            variants = list(_variants(stem, stems, room))
            found[str(stem)] = [each | {"YAML_SRC_FULLPATH": str(path)} for each in variants]
            room -= len(variants)
        return found
    except _MalformedError as fault:
        line, said = fault.line, str(fault)
    except yaml.YAMLError as fault:
        mark = getattr(fault, "problem_mark", None)
        line, said = mark.line + 1 if mark else 1, f"{getattr(fault, 'problem', fault)}."
        if "\t" in text or "\xa0" in text:
            said += " YAML needs plain spaces, not tabs or no-break spaces."
        said += quoted_line(text, line)
    raise TemplateError(f"{path}:{line}: error: {said}", str(path), line)


def target_env_of(parameters: Mapping[str, Any]) -> str:
    """The target that a variant's VK_VERSION names, as in ExecuTorch's build."""
    return f"vulkan{parameters.get('VK_VERSION', '1.1')}"


def declared_in(path: Path, stem: str) -> tuple[Parameters, set[str]]:
    """A stem's defaults, and the names of all the file's variants."""
    variants = read_variants(path)
    if stem not in variants:
        raise TemplateError(f"{path} no longer describes {stem}.")
    spec = yaml.load(decode(read_bytes(path, TemplateError)), _Loader)[stem]
    return dict(spec[_DEFAULTS]), {each["NAME"] for listed in variants.values() for each in listed}


def _expect(value: Any, kind: type, where: Any, what: str) -> Any:
    if not isinstance(value, kind):
        shape = "a mapping" if kind is dict else "a list"
        raise _MalformedError(where, f"{what} must be {shape}, not {value!r}.")
    return value


def _required(mapping: Any, key: str, kind: type, owner: Any) -> Any:
    if key not in mapping:
        raise _MalformedError(mapping, f"{owner} lacks {key}.")
    return _expect(mapping[key], kind, mapping, key)


def _variants(stem: Any, stems: _Mapping, room: int) -> Iterator[Parameters]:
    spec = _expect(stems[stem], dict, stems, str(stem))
    defaults = _required(spec, _DEFAULTS, dict, stem)
    shared = spec.get(_AXES)
    allowed = ["NAME", _AXES, *defaults, *_expect(shared or {}, dict, spec, _AXES)]
    for entry in _required(spec, _ENTRIES, list, stem):
        name = str(_required(_expect(entry, dict, spec, "A variant"), "NAME", object, "A variant"))
        for key in entry:
            if key not in allowed:
                message = f"{name} sets {key!r}, which {stem} does not declare."
                raise _MalformedError(entry, message + suggest(key, allowed))
        base = {**defaults, **{key: value for key, value in entry.items() if key != _AXES}}
        axes = entry.get(_AXES, shared)
        if axes is None:
            _check_room(1, room, entry)
            room -= 1
            yield base | {"NAME": name}
            continue
        choices, count = [], 1
        for key, axis in _expect(axes, dict, entry, _AXES).items():
            if _is_combination(key):
                choices.append(_combinations(axis, axes))
            elif key in entry:
                continue
            else:
                choices.append(_values(key, axis, axes, room))
            count *= len(choices[-1])
            _check_room(count, room, entry)
        _check_room(count, room, entry)
        room -= count
        for point in itertools.product(*choices):
            chosen = {key: value for values, _ in point for key, value in values.items()}
            full = "_".join([name, *(suffix for _, suffix in point if suffix)])
            yield base | chosen | {"NAME": full, "VARIANT_NAME": name}


def _is_combination(key: Any) -> bool:
    return re.fullmatch(r"combination\d*", str(key)) is not None


def _values(key: str, items: Any, where: Any, room: int) -> list[Choice]:
    choices: list[Choice] = []
    for item in _expect(items, list, where, f"The axis {key}"):
        _expect(item, dict, where, f"An item of {key}")
        if "RANGE" in item:
            ends = item["RANGE"]
            if not isinstance(ends, list) or [type(end) for end in ends] != [int, int]:
                raise _MalformedError(item, f"RANGE must be two integers, not {ends!r}.")
            _check_room(len(choices) + ends[1] - ends[0], room, item)
            prefix = f"{item['SUFFIX']}_" if item.get("SUFFIX", "") != "" else ""
            choices += [({key: n}, f"{prefix}{n}") for n in range(ends[0], ends[1] + 1)]
        elif "VALUE" not in item:
            raise _MalformedError(item, f"An item of {key} needs VALUE or RANGE.")
        elif item["VALUE"] in ("int", "uint"):
            raise _MalformedError(
                item, f"Write {item['VALUE']}32, not {item['VALUE']}, in an axis."
            )
        else:
            choices.append(({key: item["VALUE"]}, str(item.get("SUFFIX", item["VALUE"]))))
    return choices


def _combinations(axis: Any, where: Any) -> list[Choice]:
    _expect(axis, dict, where, "A combination")
    names = _required(axis, "parameter_names", list, "A combination")
    choices = []
    for combo in _required(axis, "combos", list, "A combination"):
        _expect(combo, dict, axis, "A combo")
        values = _required(combo, "parameter_values", list, "A combo")
        suffix = combo.get("suffix", "_".join(text for v in values if (text := str(v))))
        choices.append((dict(zip(names, values, strict=False)), str(suffix)))
    return choices
