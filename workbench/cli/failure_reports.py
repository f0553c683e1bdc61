"""Keeping an earlier run's report from outlasting a run that fails."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup

from workbench.cli.concluding import INTERRUPTED
from workbench.errors import StoreError
from workbench.system.files import user_path
from workbench.views.document import Contents
from workbench.views.outcomes import Conclusion, conclusion_of
from workbench.views.reports import is_report, write_report

_UNFINISHED = Conclusion(2, "Failed: the run did not finish. It was killed, or is still going.")


class ReportingGroup(TyperGroup):
    """Commands whose report tells of any failure. It is their parameter called `report`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[__name__] = self._report_in(args)
        with _reporting_failure(ctx.meta[__name__]):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _reporting_failure(ctx.meta[__name__]):
            return super().invoke(ctx)

    def _report_in(self, args: list[str]) -> Path | None:
        """The report that a command line asks for, even if its other arguments are wrong."""
        _, rest = _parsed(self, args, skips_unknown=True)
        name = next((each for each in rest if each in self.commands), None)
        if name is None or "--help" in args:
            return None
        command = self.commands[name]
        for parameter in command.params:
            if parameter.name == "report":
                # After an unknown flag, an input might be mistaken for a positional report.
                is_flag = parameter.param_type_name == "option"
                values, _ = _parsed(command, rest[rest.index(name) + 1 :], skips_unknown=is_flag)
                given = values.get("report", parameter.default)
                if isinstance(given, str | Path) and is_report(Path(given)):
                    return user_path(given)
        return None


def _parsed(command: Any, args: list[str], skips_unknown: bool) -> tuple[dict[str, Any], list[str]]:
    """The parameters as they were typed, up to any error, and the words that are left over."""
    context = command.context_class(
        command, resilient_parsing=True, ignore_unknown_options=skips_unknown
    )
    values, rest, _ = command.make_parser(context).parse_args(list(args))
    return values, rest


@contextmanager
def _reporting_failure(path: Path | None) -> Iterator[None]:
    """Keep a report of failure at `path` until the block writes its own.

    So no earlier run's report outlasts this run, even if the process is killed. A pipe keeps no
    earlier report, and takes only one.
    """
    if path is None:
        yield
        return
    unfinished = Contents([], conclusion=_UNFINISHED)
    is_pipe = os.path.exists(path) and (path.is_fifo() or path.is_char_device())
    placeholder = b"" if is_pipe else write_report(unfinished, path).read_bytes()
    try:
        yield
    except typer.Exit:
        raise
    except BaseException as error:
        status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else 2
        with suppress(StoreError, OSError):  # The first error is the one to tell.
            # What goes wrong after the report of a result, while printing, must not replace it.
            if is_pipe or path.read_bytes() == placeholder:
                write_report(Contents([], conclusion=conclusion_of(error, status)), path)
        raise
