"""Sanitizing a workload: each of its dispatches in turn."""

from workbench.errors import suggest
from workbench.measure.bench import Bench
from workbench.sanitizer.access_check import AccessCheck
from workbench.sanitizer.flaws import Flaw, in_order
from workbench.sanitizer.robustness import Robust, robust_names
from workbench.sanitizer.soundness import RULES, Soundness, SoundnessRecord
from workbench.sanitizer.values.checking import ValueCheck
from workbench.spirv.source_map import NO_LINES
from workbench.workload.instrumented.runners import runners_of
from workbench.workload.workload import Workload


def sanitize(bench: Bench, workload: Workload, robust: Robust, *, shows: bool = True) -> Soundness:
    """Check each dispatch, and merge the findings. With `shows`, the result has the outputs."""
    names = robust_names(robust)
    found: dict[object, Flaw] = {}
    known: set[str] = set()
    with bench.holding(workload) as held:
        record = SoundnessRecord(
            name=workload.name, provenance=bench.provenance_of(held), rules=RULES
        )
        for runner in runners_of(held.plan, held.steps, bench.settings, bench.timeout_s):
            # Values go first: the outputs are then those of code that leaves the arithmetic alone.
            in_values = ValueCheck(runner, record).flaws()
            own = AccessCheck(runner, record, robust)
            for flaw in [*own.flaws(), *in_values]:
                if flaw.identity in found:
                    found[flaw.identity].count += flaw.count
                    found[flaw.identity].writes_outside |= flaw.writes_outside
                else:
                    found[flaw.identity] = flaw
            known |= own.may_be_robust
        outputs = held.plan.outputs(bench.settings, held.plan.read) if shows else None
    for name in set() if isinstance(names, bool) else names - known:
        record.remarks.append(
            f"robust names {name!r}, but no buffer or image of that name is indexed."
            + suggest(name, known)
        )
    record.flaws = in_order(found.values())
    if any(each.line is None for each in record.flaws):
        record.remarks.append(NO_LINES)
    record.gaps, record.remarks = (list(dict.fromkeys(e)) for e in (record.gaps, record.remarks))
    return Soundness(record, outputs)
