"""A program's pipelines: their records, their names, and the kernels that they become."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from workbench.captures.file.reader import CodeRecord, PipelineRecord
from workbench.compiler.build import Build
from workbench.device.robust_access import Robustness
from workbench.errors import UnsupportedError
from workbench.shader.kernel import AnyKernel, Origin
from workbench.shader.recipes import make_recipe


def full_name(pipeline: PipelineRecord) -> str:
    return f"{pipeline.name}#{pipeline.key}"


def distinct_names(pipelines: Sequence[PipelineRecord]) -> list[str]:
    """A name for each pipeline that no other has.

    Those that share a name get their keys. A key leaves out part of the robust access, so those
    that share a key too are numbered.
    """
    plain = Counter(each.name for each in pipelines)
    full = Counter(map(full_name, pipelines))
    names = []
    seen: Counter[str] = Counter()
    for each in pipelines:
        name = each.name if plain[each.name] == 1 else full_name(each)
        if full[full_name(each)] > 1 and each.replaced is not None:
            name += " (replaced)"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def kernel_from(
    kind: type[AnyKernel], name: str, key: str, code: CodeRecord, spirv: bytes
) -> AnyKernel:
    """A kernel of the very module that the program ran. No compiler is needed, or changes it."""
    if not spirv:
        raise UnsupportedError(f"The program gave the driver no SPIR-V for {name}.")
    recipe = replace(make_recipe(spirv, None, {"name": name, "entry": code.entry}), captured=spirv)
    build = Build(
        start=spirv,
        source="",
        sources=None,
        unit=None,
        compiled=spirv,
        spirv=spirv,
        trace=(),
        compiler="the captured program's",
        warnings="",
        cached=False,
    )
    origin = Origin(
        key,
        _robustness_of(code),
        code.robust_access is not None,
        code.full_subgroups,
        code.varying_subgroups,
        code.unoptimized,
        code.unknown,
    )
    return kind(recipe, build, dict(code.constants), code.subgroup_size, origin)


def _robustness_of(code: CodeRecord) -> Robustness:
    if (own := code.robust_access) is None:
        level = min(code.robustness, 2)
        return Robustness(storage_buffers=level, uniform_buffers=level)
    return Robustness(own.storage_buffers, own.uniform_buffers, own.images, own.matrices)
