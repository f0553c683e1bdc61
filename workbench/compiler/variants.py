"""Reading the YAML that lists a template's variants."""

import itertools
import re
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import yaml

from workbench.model.errors import TemplateError, suggest
from workbench.model.files import decode, quoted_line, read_bytes

_DEFAULTS = "parameter_names_with_default_values"
_AXES = "generate_variant_forall"
_ENTRIES = "shader_variants"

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


def read_variants(path: Path) -> dict[str, list[Parameters]]:
    """Each stem's variants, as parameters with the variant's name under "NAME".

    A YAML file that describes no template, such as a CI configuration, gives nothing.
    """
    text = decode(read_bytes(path, TemplateError))
    if _DEFAULTS not in text and _ENTRIES not in text:
        return {}
    try:
        stems = _expect(yaml.load(text, _Loader) or _Mapping(), dict, None, "The file")
        return {
            str(stem): [each | {"YAML_SRC_FULLPATH": str(path)} for each in _variants(stem, stems)]
            for stem in stems
        }
    except _MalformedError as fault:
        line, said = fault.line, str(fault)
    except yaml.YAMLError as fault:
        mark = getattr(fault, "problem_mark", None)
        line, said = mark.line + 1 if mark else 1, f"{getattr(fault, 'problem', fault)}."
        if "\t" in text or "\xa0" in text:
            said += " YAML needs plain spaces, not tabs or no-break spaces."
        said += quoted_line(text, line)
    raise TemplateError(f"{path}:{line}: error: {said}", str(path), line)


def _expect(value: Any, kind: type, where: Any, what: str) -> Any:
    if not isinstance(value, kind):
        shape = "a mapping" if kind is dict else "a list"
        raise _MalformedError(where, f"{what} must be {shape}, not {value!r}.")
    return value


def _required(mapping: Any, key: str, kind: type, owner: Any) -> Any:
    if key not in mapping:
        raise _MalformedError(mapping, f"{owner} lacks {key}.")
    return _expect(mapping[key], kind, mapping, key)


def _variants(stem: Any, stems: _Mapping) -> Iterator[Parameters]:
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
            yield base | {"NAME": name}
            continue
        choices = [
            _combinations(axis, axes) if _is_combination(key) else _values(key, axis, axes)
            for key, axis in _expect(axes, dict, entry, _AXES).items()
            if key not in entry or _is_combination(key)
        ]
        for point in itertools.product(*choices):
            chosen = {key: value for values, _ in point for key, value in values.items()}
            full = "_".join([name, *(suffix for _, suffix in point if suffix)])
            yield base | chosen | {"NAME": full, "VARIANT_NAME": name}


def _is_combination(key: Any) -> bool:
    return re.fullmatch(r"combination\d*", str(key)) is not None


def _values(key: str, items: Any, where: Any) -> list[Choice]:
    choices: list[Choice] = []
    for item in _expect(items, list, where, f"The axis {key}"):
        _expect(item, dict, where, f"An item of {key}")
        if "RANGE" in item:
            ends = item["RANGE"]
            if not isinstance(ends, list) or [type(end) for end in ends] != [int, int]:
                raise _MalformedError(item, f"RANGE must be two integers, not {ends!r}.")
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
        values = _required(
            _expect(combo, dict, axis, "A combo"), "parameter_values", list, "A combo"
        )
        suffix = combo.get("suffix", "_".join(text for v in values if (text := str(v))))
        choices.append((dict(zip(names, values, strict=False)), str(suffix)))
    return choices
