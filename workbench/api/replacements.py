"""Checking that the shaders which were swapped into a program give its own results."""

from pathlib import Path

from workbench.api.captures import Capture, file_of
from workbench.api.dispatches import Dispatch, before_replacing
from workbench.capturing.fitting import other_use
from workbench.capturing.pipelines import distinct_names
from workbench.model import options
from workbench.model.errors import WorkbenchError, WrongAnswerError

_BRIEFLY = {"profiler": {"max_time_s": 0.001, "warmup_s": 0.0}}


def doubts_of_replacements(path: Path) -> list[str]:
    """One for each replacement that was not shown to be right."""
    capture = Capture(path)
    header = file_of(capture).header
    named = zip(distinct_names(header.pipelines), header.pipelines, strict=True)
    kept = capture.frame.query("has_data")
    doubts = []
    is_interrupted = capture.ended_by == "interrupt"
    for name in (name for name, pipeline in named if pipeline.replaced):
        doubt: str | None = "was not checked, because of the interrupt."
        try:
            if not is_interrupted:
                doubt = _doubt([capture[each] for each in kept["index"][kept["shader"] == name]])
        except KeyboardInterrupt:
            is_interrupted = True
        if doubt:
            doubts.append(f"The replacement of {name} {doubt}")
    return doubts


def _doubt(dispatches: list[Dispatch]) -> str | None:
    """The inputs of each are given to the program's own shader."""
    for each in dispatches:
        try:
            own = before_replacing(each)
            if how := other_use(own.shader, each.shader):
                return f"{how}, so its results are in doubt."
            with options.option_context(_BRIEFLY):
                own.profile()
        except WrongAnswerError:
            return (
                "gave other results than the program's own shader does, in dispatch "
                f"{each.index}. To see which, capture without replace and with "
                f"data=[{each.index}], and profile the dispatch's with_shader."
            )
        except WorkbenchError as fault:
            return f"could not be checked: {fault}"
    return None if dispatches else "was not checked, since none of its dispatches has data."
