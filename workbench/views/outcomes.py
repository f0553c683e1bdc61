"""How a command ended, which its report starts with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench.results.result import DataFrame
from workbench.results.sections import Part


@dataclass(frozen=True)
class Conclusion:
    """A gate's judgement, or the error that ended a command."""

    exit_status: int
    summary: str
    """A sentence or two that start with "Passed" or "Failed"."""
    causes: DataFrame | None = None
    """The rows that made it fail."""
    others: DataFrame | None = None
    """The rest of what was compared."""
    notes: Sequence[str] = ()
    error: BaseException | None = None

    def parts(self) -> Iterator[Part]:
        """What stands under the summary in a report."""
        if self.error is not None and "\n" in (message := message_of(self.error)):
            yield Part(code=message, language="text")
        if self.causes is not None and len(self.causes):
            yield Part(table=self.causes)
        if self.notes:
            yield Part(notes=self.notes)
        if self.others is not None and len(self.others):
            title = "Against the baseline, not counted as a failure"
            yield Part(title, self.others, folded=bool(self.exit_status))


def conclusion_of(error: BaseException, exit_status: int = 2) -> Conclusion:
    """The failure that an error stands for. The summary has the first line of its message."""
    first_line = message_of(error).partition("\n")[0]
    return Conclusion(exit_status, f"Failed: {first_line}", error=error)


def message_of(error: BaseException) -> str:
    """What to tell the user of an error. It is never empty."""
    if isinstance(error, KeyboardInterrupt):
        return "The run was interrupted."
    if hasattr(error, "format_message"):  # Only this names the flag in an error of usage.
        return str(error.format_message())
    return str(error).strip() or type(error).__name__
