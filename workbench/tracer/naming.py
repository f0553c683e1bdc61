"""Telling the shaders of a workload apart."""

from collections import defaultdict
from collections.abc import Sequence

from workbench.shader.diffs import told_apart
from workbench.shader.kernel import Kernel
from workbench.shader.provenance import Provenance, of_shader
from workbench.workload.steps import Step


def shader_names(steps: Sequence[Step]) -> dict[Kernel, str]:
    """A name for each step's shader, the same only for those built alike from one source."""
    origins: dict[Kernel, Provenance] = {
        each: of_shader(each) for each in dict.fromkeys(step.shader for step in steps)
    }
    namesakes: dict[str, dict[str, Provenance]] = defaultdict(dict)
    for shader, origin in origins.items():
        namesakes[shader.name][repr(origin)] = origin
    names: dict[str, str] = {}
    for builds in namesakes.values():
        for key, name in zip(builds, told_apart(list(builds.values())), strict=True):
            while name in names.values():  # Another shader may really be called "scale (2)".
                name += "'"
            names[key] = name
    return {shader: names[repr(origin)] for shader, origin in origins.items()}
