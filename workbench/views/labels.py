"""The names that a report gives to its shaders: the user's labels, and never one name for two."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeGuard

from workbench.results.result import Result, ShaderResult
from workbench.shader.diffs import told_apart
from workbench.shader.provenance import build_key


def labelled(results: Sequence[Result]) -> list[Result]:
    """The results, of which those named after their shader take its label in a comparison.

    Other shaders that share a name are told apart.
    """
    compared = _compared_in(results)
    names: dict[int, str] = {}
    namesakes: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, result in enumerate(results):
        if not _is_of_one_shader(result) or result.name != result.provenance["shader"]:
            continue
        key = build_key(result.provenance)
        if label := _label_of(each for each in compared[key] if _ran_alike(result, each)):
            names[at] = label
        else:
            namesakes[result.name][key].append(at)
    for builds in namesakes.values():
        distinct = told_apart([results[places[0]].origins()[0] for places in builds.values()])
        for places, name in zip(builds.values(), distinct, strict=True):
            names |= dict.fromkeys(places, name)
    return [each.renamed(names[at]) if at in names else each for at, each in enumerate(results)]


def names_by_build(results: Sequence[Result]) -> dict[str, str]:
    """What the results call each shader, by its `build_key`."""
    own = {build_key(each.provenance): each.name for each in filter(_is_of_one_shader, results)}
    return own | {key: _label_of(each) for key, each in _compared_in(results).items()}


def _compared_in(results: Sequence[Result]) -> dict[str, list[ShaderResult]]:
    """The results that have labels, by `build_key`. One shader may have run on several inputs."""
    compared = defaultdict(list)
    for result in results:
        for each in filter(_is_of_one_shader, result.labelled_results()):
            compared[build_key(each.provenance)].append(each)
    return compared


def _label_of(compared: Iterable[Result]) -> str:
    return " and ".join(dict.fromkeys(each.name for each in compared))


def _ran_alike(result: ShaderResult, compared: ShaderResult) -> bool:
    """Whether the label of `compared` fits another result of the same shader."""
    ours, theirs = result.provenance, compared.provenance
    is_alike = all(ours.get(key) == theirs.get(key) for key in ("shapes", "values", "launch"))
    return is_alike or not result.depends_on_launch


def _is_of_one_shader(result: Result) -> TypeGuard[ShaderResult]:
    return isinstance(result, ShaderResult) and not result.provenance.get("other_shaders")
