"""An access out of bounds, in words."""

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument import journal
from workbench.instrument.accesses.tensor_accesses import COORDINATE
from workbench.instrument.launches import Occasion
from workbench.instrument.pointers import ADDRESS, BYTE, LAST_BYTE
from workbench.instrument.sites import Check
from workbench.instrument.writer import ALL_ONES
from workbench.sanitizer.flaws import Flaw, flaw_at, who
from workbench.spirv.source_map import where


def out_of_bounds(check: Check, row: AnyArray, occasion: Occasion) -> Flaw:
    group, invocation = divmod(int(row[journal.WHO]), occasion.group_size)
    extent, which = divmod(int(row[journal.WHICH]), 1 << journal.BOUND_BITS)
    (what, is_signed), limit = check.bounds[which], int(row[journal.LIMIT])
    index = int(row[journal.INDEX].view(np.int32) if is_signed else row[journal.INDEX])
    if what == ADDRESS and index == ALL_ONES:
        fault = "its address is in no buffer"
    elif what == ADDRESS:
        fault = f"from byte {index:,} of {occasion.extents[extent].name}, it runs past the end"
    elif what == BYTE:
        fault = f"from byte {index:,}, the matrix runs past the end"
    elif what == LAST_BYTE and index == ALL_ONES:
        fault = "its offset is negative, or does not fit 32 bits"
    elif what == LAST_BYTE:
        fault = f"it reaches byte {index:,}, but there are only {limit:,}"
    elif limit:
        fault = f"{what} is {index:,}, but it must be 0 to {limit - 1:,}"
    else:
        fault = f"{what} is {index:,}, but there is room for none"
    actor, memory = who(occasion, group, invocation), f"{check.memory} {check.variable}".strip()
    if what.startswith(COORDINATE):
        memory = f"tensor layout of the {memory}"
        fault += ", since the layout's clamp mode is Undefined"
    said = f"{actor} {check.verb}s outside the {memory}{where(check.place)}: {fault}."
    flaw = flaw_at("out_of_bounds", check, occasion, group, invocation, said, [index])
    flaw.writes_outside = check.verb != "read"
    return flaw
