"""The names that a report gives to its shaders: the user's labels, and never one name for two."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from workbench.errors import ArgumentError
from workbench.inspection.differences import told_apart
from workbench.inspection.inspection import Inspection
from workbench.measure.comparison import Comparison
from workbench.measure.measurement import Measurement
from workbench.shader.provenance import build_key
from workbench.workload.instrumented.observation import Observation


def labelled(results: Sequence[Any]) -> list[Any]:
    """The results, of which those named after their shader take its label in a comparison.

    Other shaders that share a name are told apart.
    """
    compared = _compared_in(results)
    names: dict[int, str] = {}
    namesakes: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, result in enumerate(results):
        if not _is_named_after_its_shader(result):
            continue
        key = build_key(result.provenance)
        if label := _label_of(each for each in compared[key] if _ran_alike(result, each)):
            names[at] = label
        else:
            namesakes[result.name][key].append(at)
    for builds in namesakes.values():
        distinct = told_apart([results[places[0]].provenance for places in builds.values()])
        for places, name in zip(builds.values(), distinct, strict=True):
            names |= dict.fromkeys(places, name)
    return [renamed(each, names[at]) if at in names else each for at, each in enumerate(results)]


def names_by_build(results: Sequence[Any]) -> dict[str, str]:
    """What the results call each shader, by its `build_key`."""
    own = {build_key(each.provenance): each.name for each in filter(_is_of_one_shader, results)}
    return own | {key: _label_of(each) for key, each in _compared_in(results).items()}


def renamed(result: Any, name: str) -> Any:
    """A copy of a measurement, an inspection or an instrumented run's result, with a new name."""
    if isinstance(result, Observation):
        return replace(result, record=msgspec.structs.replace(result.record, name=name))
    if isinstance(result, Measurement | Inspection):
        return replace(result, name=name)
    raise ArgumentError(
        f"A {type(result).__name__} cannot take the label {name!r}. Report it in a list."
    )


def _compared_in(results: Sequence[Any]) -> dict[str, list[Measurement]]:
    """The comparisons' measurements, by `build_key`. One shader may have run on several inputs."""
    compared = defaultdict(list)
    for comparison in (each for each in results if isinstance(each, Comparison)):
        for each in filter(_is_of_one_shader, comparison.measurements.values()):
            compared[build_key(each.provenance)].append(each)
    return compared


def _label_of(measurements: Iterable[Measurement]) -> str:
    return " and ".join(dict.fromkeys(each.name for each in measurements))


def _ran_alike(result: Any, compared: Measurement) -> bool:
    """Whether a label fits a result of the same shader. An inspection holds for any launch."""
    ours, theirs = result.provenance, compared.provenance
    is_alike = all(ours.get(key) == theirs.get(key) for key in ("shapes", "values", "launch"))
    return is_alike or isinstance(result, Inspection)


def _is_of_one_shader(result: Any) -> bool:
    if not isinstance(result, Measurement | Inspection | Observation):
        return False
    return not result.provenance.get("other_shaders")


def _is_named_after_its_shader(result: Any) -> bool:
    return _is_of_one_shader(result) and bool(result.name == result.provenance["shader"])
