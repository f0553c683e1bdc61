"""Sharing the wanted metrics out among passes, since the hardware counts only so many at once."""

from collections.abc import Sequence
from typing import NamedTuple

from workbench.counters.names import COMMON_SET
from workbench.counters.nvidia.chip import Chip
from workbench.counters.nvidia.formulas import OF_PEAK, Formula, Formulas
from workbench.errors import UnsupportedError


class Guards(NamedTuple):
    """The metrics in every pass that tell whose work was counted. Empty where a chip lacks one."""

    busy: str
    dispatches: str
    switches: str
    memory: str


class PassPlan(NamedTuple):
    chip: str
    formulas: dict[str, Formula]
    """By the name of the counter."""
    guards: Guards
    passes: list[list[str]]


def plan_passes(chip: Chip, names: Sequence[str]) -> PassPlan:
    """The passes for these counters; or, without names, for what the chip has of the common set."""
    known = Formulas(chip)
    if names:
        formulas = {name: known.named(name) for name in names}
    else:
        formulas = {name: formula for name in COMMON_SET if (formula := known.common(name))}
    guards = Guards(
        busy=known.find("gr__cycles_active", ".sum"),
        dispatches=known.find("gr__dispatch_count", ".sum"),
        switches=known.find("gpu__gr_cycles_active_cmd_ctxsw", ".sum"),
        memory=known.find("dram__bytes", OF_PEAK),
    )
    if not (guards.busy and guards.dispatches):
        raise UnsupportedError(f"CUPTI cannot sample the counters of the chip {chip.name}.")
    always = [each for each in guards if each]
    passes = [always]
    needed = dict.fromkeys(metric for each in formulas.values() for metric in each.needs)
    for metric in (each for each in needed if each not in always):
        for index, metrics in enumerate([*passes, always]):
            if chip.passes([*metrics, metric]) == 1:
                passes[index : index + 1] = [[*metrics, metric]]
                break
        else:
            raise UnsupportedError(
                f"{metric} cannot be counted beside the metrics that tell whether another "
                "program used the GPU."
            )
    return PassPlan(chip.name, formulas, guards, passes)
