"""What a report says, whatever its format: its results' sections, and those that all share."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from workbench.data.configs import in_words
from workbench.results.result import MACHINE, Result, make_frame, named
from workbench.results.sections import Details, Part, Place, Section
from workbench.shader.provenance import Provenance, build_key, how_built, values_in
from workbench.views.labels import labelled, names_by_build
from workbench.views.outcomes import Conclusion

TITLE = "Shader Workbench report"

NamedShader = tuple[str, Provenance]

_MOST_SOURCES = 12


@dataclass(frozen=True)
class Contents:
    """What goes into a report."""

    results: Sequence[Result]
    title: str = TITLE
    verdicts: Sequence[str] = ()
    """What the report starts with, after the conclusion."""
    conclusion: Conclusion | None = None
    details: Details = Details()  # noqa: RUF009 - it is a tuple

    def sections(self) -> list[Section]:
        """Every section that has something in it, in the order of their places."""
        merged: dict[object, Section] = {}
        for at, section in enumerate(self._unordered_sections()):
            key = (section.place, section.title) if section.is_shared else at
            earlier = merged[key].parts if key in merged else ()
            merged[key] = replace(section, parts=[*earlier, *section.parts])
        return sorted((each for each in merged.values() if each.parts), key=lambda e: e.place)

    def _unordered_sections(self) -> Iterator[Section]:
        results = self.results
        yield Section("Problem", list(_problems(results)), Place.PROBLEM)
        by_class: dict[type[Result], list[Result]] = defaultdict(list)
        for result in results:
            yield from result.sections(self.details)
            by_class[type(result)].append(result)
        for cls, own in by_class.items():
            yield from cls.joint_sections(own)
        every = [origin for result in results for origin in result.origins()]
        every += [other for origin in every for other in origin.get("other_shaders", ())]
        if every:
            names = names_by_build(results)
            builds = list({build_key(each): each for each in every}.items())[:_MOST_SOURCES]
            shaders = [(names.get(key, origin["shader"]), origin) for key, origin in builds]
            yield Section("Source", list(_sources(shaders)), Place.SOURCES)
            yield Section("To reproduce", list(_reproduction(every, shaders)), Place.SOURCES)


def verdicts(results: Sequence[Result]) -> list[str]:
    """The headlines of the results that conclude something; or of all, if none does."""
    results = labelled(results)
    concluding = [each for each in results if each.has_verdict]
    return [each.headline for each in concluding or results]


def _problems(results: Sequence[Result]) -> Iterator[Part]:
    """The arguments, and the shaders that were timed on them. Equal arguments share a table."""
    runs: dict[str, list[dict[str, object]]] = defaultdict(list)
    arguments = {}
    for name, origin, config in (each for result in results for each in result.timed_shaders()):
        given = origin.get("shapes", {}) | origin.get("values", {})
        arguments[repr(given)] = given
        runs[repr(given)].append(
            {
                "shader": name,
                "constants": _plain({**values_in(origin), **config}) or None,
                "launch": "; ".join(origin.get("launch", ())) or None,
                "date": origin["created"].replace("T", " ").replace("+00:00", " UTC"),
            }
        )
    for key, given in arguments.items():
        if given:
            yield Part(table=make_frame({"argument": k, "given": v} for k, v in given.items()))
        yield Part(table=make_frame(runs[key]))


def _sources(shaders: list[NamedShader]) -> Iterator[Part]:
    """A listing of each source and include. Shaders with the same text share one."""
    owners: dict[str, list[str]] = defaultdict(list)
    includes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for label, origin in shaders:
        owners[origin["source"]].append(label)
        for path, text in origin["includes"].items():
            includes[PurePath(path).name][text].append(label)
    titles = {text: named(names) for text, names in owners.items()}
    for name, versions in includes.items():
        for text, names in versions.items():
            titles[text] = name if len(versions) == 1 else f"{name}, of {named(names)}"
    for text, title in titles.items():
        if text.strip():
            yield Part(title, code=text, folded=True)


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return in_words(value)
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _reproduction(every: list[Provenance], shaders: list[NamedShader]) -> Iterator[Part]:
    """The devices and compilers, how each shader was built, and the options in force."""
    machines = make_frame((origin for origin in every if "device" in origin), MACHINE)
    yield Part(table=machines.drop_duplicates())
    for label, origin in shaders:
        rows = (
            {"setting": key, "used": _plain(value)}
            for key, value in how_built(origin).items()
            if value
        )
        yield Part(f"How {label} was built", make_frame(rows), folded=True)
    for options in {repr(o["options"]): o["options"] for o in every if "options" in o}.values():
        rows = ({"option": key, "used": str(value)} for key, value in options.items())
        yield Part("Options in force", make_frame(rows), folded=True)
