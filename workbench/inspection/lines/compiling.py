"""Compiling a shader again for a target, to learn what each of its lines costs."""

import math
from dataclasses import replace

from workbench.compiler.dialects import keeps_line_directives
from workbench.compiler.units import source_files
from workbench.device.jobs import DeviceInfo, Executable, Target
from workbench.device.targets import target_device
from workbench.errors import UnsupportedError, WorkbenchError
from workbench.inspection import occupancy
from workbench.inspection.lines.costs import SourceCosts
from workbench.inspection.lines.counting import source_costs
from workbench.inspection.vendors import vendor_of
from workbench.inspection.vendors.amd import AMD
from workbench.inspection.vendors.vendor import mesa_version
from workbench.settings import options
from workbench.shader.building import rebuilt
from workbench.shader.kernel import Kernel
from workbench.shader.program import program_for
from workbench.spirv.module import reading
from workbench.spirv.source_map import SourceMap

_WITH_LISTINGS = {"RADV_DEBUG": "cs,ir", "ACO_DEBUG": "liveinfo,perfinfo"}
_WITH_LOCATIONS = {"RADV_DEBUG": "nirdebuginfo"}


def trace_lines(
    shader: Kernel, target: Target | None, device: DeviceInfo, inspected: Executable
) -> SourceCosts:
    """The cost of each line in `inspected`, which is what the target made of the shader."""
    if target is None or vendor_of(device) is not AMD:
        raise UnsupportedError(
            "Only the AMD targets give costs by line. Use one, as in .inspect('amd-gfx1201')."
        )
    if mesa_version(device) < (26, 1):
        raise UnsupportedError(
            f"Costs by line need Mesa 26.1, and {target.name} has {device.driver_label}. "
            "`workbench setup` fetches it for most AMD targets."
        )
    debug = _with_line_information(shader)
    files = source_files(debug.recipe, debug.build)
    with reading():
        lines = SourceMap(debug.spirv, files)
        spans = SourceMap(debug.build.compiled, files).spans()
    if not lines.has_lines:
        raise UnsupportedError(
            f"The SPIR-V of {shader.name} has no line information. Load its source, or compile "
            "it with -g and with no pass that strips that."
        )
    ordinary, printed = _compiled(shader, target.given(**_WITH_LISTINGS))
    if _hash(ordinary) != _hash(inspected):
        raise UnsupportedError("RADV makes other code of this shader while it prints its listings.")
    located, _ = _compiled(debug, target.given(**_WITH_LOCATIONS))
    debug_ir = str(dict(located.representations).get("ACO IR", ""))
    steps = occupancy.register_steps(inspected, device, math.prod(shader.local_size))
    return source_costs(printed, debug_ir, lines, spans, steps)


def _with_line_information(shader: Kernel) -> Kernel:
    sources = shader.build.sources
    if sources is None:
        return shader
    if keeps_line_directives(sources):
        raise UnsupportedError(
            f"{shader.name} uses #line together with __LINE__, which hides its real lines."
        )
    return rebuilt(shader, replace(shader.recipe, debug=True))


def _compiled(shader: Kernel, target: Target) -> tuple[Executable, str]:
    settings = options.current()
    with target_device(target, settings) as device:
        program = program_for(shader, device.info)
        found, printed = device.inspect_aloud(program, settings["compiler.timeout_s"])
    if isinstance(found, WorkbenchError):
        raise found
    return found[0], printed


def _hash(executable: Executable) -> object:
    """The driver's hash of the machine code."""
    return next(each.value for each in executable.statistics if each.name == "Hash")
