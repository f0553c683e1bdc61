"""Telling the shaders of a workload apart, and saying which of them a remark is about."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from workbench.results.result import named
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


def attributed(remarks: Mapping[str, Iterable[str]]) -> list[str]:
    """Each shader's remarks, once each. One that does not hold for all starts with their names."""
    shaders_of: dict[str, dict[str, None]] = defaultdict(dict)
    for name, own in remarks.items():
        for remark in own:
            shaders_of[remark][name] = None
    return [
        remark if len(names) == len(remarks) else f"{named(list(names))}: {remark}"
        for remark, names in shaders_of.items()
    ]
