"""Running shaders that call debugPrintfEXT, and formatting what they print."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument import printing
from workbench.instrument.printing import Message, Printing
from workbench.instrument.writer import ALL_ONES
from workbench.settings.options import Settings
from workbench.shader.instrumenting import instrumented
from workbench.shader.kernel import Kernel
from workbench.workload.instrumented.logs import unpacked
from workbench.workload.instrumented.runners import Runner, runners_of
from workbench.workload.plans import Plan
from workbench.workload.steps import Step

_LEAST_ROWS = 1 << 16
_SPECIFIER = re.compile(
    r"%%|%([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:v[2-4])?l{0,2}(ul|[diuoxXfFeEgGaAcps])"
)


def prints(kernel: Kernel) -> bool:
    return printing.PRINTF_SET.encode() in kernel.spirv


def run_printing(
    plan: Plan, steps: Sequence[Step], settings: Settings, timeout_s: float
) -> tuple[list[str], int]:
    """Run the steps. Gives the lines that they print, and the number of calls left out."""
    lines, room, calls = list[str](), settings["instrument.max_printed"], 0
    for runner in runners_of(plan, steps, settings, timeout_s):
        if prints(runner.shader):
            texts, count = _printed_by(runner, room)
            lines += [line for text in texts for line in text.removesuffix("\n").split("\n")]
            room, calls = room - len(texts), calls + count - len(texts)
        else:
            runner.run(runner.prepare(None))
    return lines, calls


def _printed_by(runner: Runner, wanted: int) -> tuple[list[str], int]:
    """The first calls, by invocation and then in the order made; and the number of all.

    The device makes them in any order. If they do not all fit, those that did show which calls
    cannot be among the first, and the dispatch is repeated without those.
    """
    kernel, made = instrumented(runner.shader, Printing, runner.launch)
    room, last = max(_LEAST_ROWS, 2 * wanted), (ALL_ONES, wanted)
    table = runner.table(room * made.row_words)
    while True:
        state = runner.table(np.array([0, 0, room, *last], np.uint32))
        runner.run(runner.prepare(kernel, [state, table]))
        calls, kept = runner.words_in(state)[[printing.CALLS, printing.KEPT]].tolist()
        rows = runner.words_in(table).reshape(room, -1)[:kept]
        rows = rows[np.lexsort((rows[:, printing.TURN], rows[:, printing.WHO]))][:wanted]
        if kept <= room or not wanted:
            return [_formatted(made.messages[row[printing.FORMAT]], row) for row in rows], calls
        last = rows[-1, printing.WHO], rows[-1, printing.TURN]


def _formatted(message: Message, row: AnyArray) -> str:
    values = unpacked(row[printing.ROW_HEAD :], message.arguments)

    def filled(found: re.Match[str]) -> str:
        if found[0] == "%%":
            return "%"
        lanes = next(values, None)
        return found[0] if lanes is None else ", ".join(_number(e, *found.groups()) for e in lanes)

    return _SPECIFIER.sub(filled, message.format)


def _number(value: Any, flags: str, letter: str) -> str:
    """Format a value as C would, but rightly even where the letter does not suit its type."""
    letter = {"ul": "u", "p": "x", "s": "d"}.get(letter, letter)
    if letter in "aA":
        return float(value).hex().upper() if letter == "A" else float(value).hex()
    if letter in "fFeEgG":
        return f"%{flags}{letter}" % float(value)
    if value.dtype.kind == "f":
        return f"%{flags}g" % float(value)
    if letter == "c":
        return chr(int(value) & 0xFF)
    return f"%{flags}{letter}" % int(
        value.view(f"{'i' if letter in 'di' else 'u'}{value.itemsize}")
    )
