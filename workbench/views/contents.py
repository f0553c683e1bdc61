"""What goes into a report: results, what a command concluded of them, and what it was asked for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workbench.inspection.inspection import Inspection
from workbench.inspection.survey import Survey
from workbench.results.skipping import skipped_in_words
from workbench.views import document
from workbench.views.annotated import Annotated
from workbench.views.document import Part, Reported, Section
from workbench.views.outcomes import Conclusion, message_of

TITLE = "Shader Workbench report"


class Contents(NamedTuple):
    results: Sequence[Reported]
    title: str
    verdicts: list[str]
    """What the report starts with, after the conclusion."""
    conclusion: Conclusion | None = None
    lines: bool = False
    """Whether a survey's shaders come with their costs by line."""
    assembly: bool = False
    """Whether they come with their machine code."""


def conclusion_parts(conclusion: Conclusion | None) -> Iterator[Part]:
    """What stands under the conclusion's summary."""
    if conclusion is None:
        return
    if conclusion.error is not None and "\n" in (message := message_of(conclusion.error)):
        yield Part(code=message, language="text")
    if conclusion.causes is not None and len(conclusion.causes):
        yield Part(table=conclusion.causes)
    if conclusion.notes:
        yield Part(notes=conclusion.notes)
    if conclusion.others is not None and len(conclusion.others):
        title = "Against the baseline, not counted as a failure"
        yield Part(title, conclusion.others, folded=bool(conclusion.exit_status))


def sections_of(contents: Contents) -> Iterator[Section]:
    """The results' own sections, and then the details of surveys."""
    yield from document.sections(contents.results)
    for survey in (each for each in contents.results if isinstance(each, Survey)):
        inspections = survey.inspections.items()
        titled = {f"{name} on {target}": each for (name, target), each in inspections}
        if contents.lines and titled:
            yield Section("Cost by line", [_lines(*each) for each in titled.items()])
        if contents.assembly and titled:
            yield Section("Assembly", [_assembly(*each) for each in titled.items()])
        if survey.skipped:
            every = skipped_in_words(survey.skipped, most_names=None)
            yield Section(f"Skipped: {survey.name}", [Part("Every file", notes=every, folded=True)])


def why_no_lines(inspection: Inspection) -> str:
    """Empty if the inspection has costs by line."""
    costs = inspection.costs
    return "" if costs.if_possible() else str(costs.fault or "They were not stored.")


def _lines(title: str, inspection: Inspection) -> Part:
    if why := why_no_lines(inspection):
        return Part(notes=[f"{title} has no costs by line. {why}"])
    return Part(f"{title}: costliest lines", Annotated(inspection).table)


def _assembly(title: str, inspection: Inspection) -> Part:
    if inspection.assembly is None:
        return Part(notes=[f"{title}: this driver gives no assembly."])
    return Part(title, code=inspection.assembly, language="machine", folded=True)
