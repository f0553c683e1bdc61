"""The names that a report gives to its shaders: the user's labels, and never one name for two."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from workbench.inspection.differences import told_apart
from workbench.inspection.inspection import Inspection
from workbench.kernel.provenance import Provenance, build_key
from workbench.measuring.comparison import Comparison
from workbench.measuring.measurement import Measurement
from workbench.model.errors import ArgumentError
from workbench.observing.observation import Observation, record_in


def labelled(results: Sequence[Any]) -> list[Any]:
    """The results, of which those named after their shader take its label in a comparison.

    Other shaders that share a name are told apart.
    """
    names = _labels_in_comparisons(results)
    namesakes: dict[str, dict[str, Provenance]] = defaultdict(dict)
    for each in filter(_is_named_after_its_shader, results):
        if (key := build_key(each.provenance)) not in names:
            namesakes[each.name][key] = each.provenance
    for builds in namesakes.values():
        names |= zip(builds, told_apart(list(builds.values())), strict=True)
    return [
        renamed(each, names[build_key(each.provenance)])
        if _is_named_after_its_shader(each)
        else each
        for each in results
    ]


def names_by_build(results: Sequence[Any]) -> dict[str, str]:
    """What the results call each shader, by its `build_key`."""
    own = {build_key(each.provenance): each.name for each in filter(_is_of_one_shader, results)}
    return own | _labels_in_comparisons(results)


def renamed(result: Any, name: str) -> Any:
    """A copy of a measurement, an inspection or an instrumented run's result, with a new name."""
    if isinstance(result, Observation):
        return replace(result, _record=msgspec.structs.replace(record_in(result), name=name))
    if isinstance(result, Measurement | Inspection):
        return replace(result, name=name)
    raise ArgumentError(
        f"A {type(result).__name__} cannot take the label {name!r}. Report it in a list."
    )


def _labels_in_comparisons(results: Sequence[Any]) -> dict[str, str]:
    """By `build_key`. One shader may have several labels, for several launches."""
    labels: dict[str, list[str]] = defaultdict(list)
    for comparison in (each for each in results if isinstance(each, Comparison)):
        for each in filter(_is_of_one_shader, comparison.measurements.values()):
            labels[build_key(each.provenance)].append(each.name)
    return {key: " and ".join(dict.fromkeys(names)) for key, names in labels.items()}


def _is_of_one_shader(result: Any) -> bool:
    if not isinstance(result, Measurement | Inspection | Observation):
        return False
    return not result.provenance.get("other_shaders")


def _is_named_after_its_shader(result: Any) -> bool:
    return _is_of_one_shader(result) and bool(result.name == result.provenance["shader"])
