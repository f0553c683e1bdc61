"""A race in words: who meets whom, and what is missing between them."""

from typing import NamedTuple

from workbench.instrument.sites import (
    ATOMIC,
    ORDERS_BUFFERS,
    ORDERS_IMAGES,
    ORDERS_SHARED,
    WRITING,
    Act,
    Reach,
    Site,
)
from workbench.khronos.spirv import SourceLanguage
from workbench.sanitizer.flaws import Flaw, flaw_at, who
from workbench.sanitizer.passes.sanitizing import Sanitizing
from workbench.sanitizer.races.exact import Missing, incoherent
from workbench.spirv.source_map import where
from workbench.workload.instrumented.memories import Memory
from workbench.workload.instrumented.watching import Logged


class _Wording(NamedTuple):
    """What a storage class is called, and what orders it in GLSL and in HLSL."""

    name: str
    glsl: str
    hlsl: str


_WORDINGS = {
    ORDERS_BUFFERS: _Wording("buffers", "Buffer", "Device"),
    ORDERS_IMAGES: _Wording("images", "Image", "Device"),
    ORDERS_SHARED: _Wording("shared memory", "Shared", "Group"),
}


class RaceMessages:
    def __init__(self, logged: Logged, sanitizing: Sanitizing, memory: Memory) -> None:
        self._logged, self._log, self._memory = logged, logged.log, memory
        self._launch, self._model = sanitizing.launch, sanitizing.model
        self._is_glsl = sanitizing.module.language == SourceLanguage.GLSL
        self._is_hlsl = sanitizing.module.language in (SourceLanguage.HLSL, SourceLanguage.Slang)

    def race(self, write: int, event: int, missing: Missing) -> Flaw:
        site, other = self._log.site_of(write), self._log.site_of(event)
        element, index = self._element(write)
        alias = "" if other.variable == site.variable else f" as {other.variable}"
        does = f"{'writes' if other.act in WRITING else 'reads'} it{_how(other)}{alias}"
        group, invocation = self._logged.invocation_of(write)
        said = (
            f"{who(self._launch, group, invocation)} writes {element}{_how(site)}"
            f"{where(site.place)}, and {self._other(write, event)} {does}{where(other.place)}"
            f"{self._cause(write, event, missing)}{self._coherence_advice(write, event, missing)}"
        )
        flaw = flaw_at("race", site, self._launch, group, invocation, said, index)
        flaw.other_file, flaw.other_line = other.place or (None, None)
        return flaw

    def overlapping_lines(self, write: int) -> Flaw:
        site, (group, invocation) = self._log.site_of(write), self._logged.invocation_of(write)
        element, index = self._element(write)
        said = (
            f"{who(self._launch, group, invocation)} stores a matrix at {element}"
            f"{where(site.place)} with a stride of {self._log.value[write]:,} bytes. Its rows or "
            f"columns have {site.pieces[0][1]:,}, so they overwrite each other."
        )
        flaw = flaw_at("race", site, self._launch, group, invocation, said, index)
        flaw.other_file, flaw.other_line = flaw.file, flaw.line
        return flaw

    def equal_stores(self, write: int, other: int) -> Flaw:
        """The race that these would be. Its message is a remark, and names no invocation."""
        flaw = self.race(write, other, Missing.BARRIER)
        places = sorted({where(self._log.site_of(each).place) for each in (write, other)})
        flaw.message = (
            f"Several invocations store the same value to one place in {flaw.variable}"
            f"{' and'.join(places)}. Vulkan calls that a race, but the result is the same "
            "whichever comes last."
        )
        return flaw

    def passed_incoherently(self, write: int) -> str:
        name = self._log.site_of(write).variable
        return (
            f"Invocations of a workgroup pass data through {name}, which GLSL promises only for "
            f"a variable that is declared coherent."
        )

    def _other(self, write: int, event: int) -> str:
        group, invocation = self._logged.invocation_of(event)
        text = f"invocation {self._launch.local_id(invocation)}"
        if group == self._logged.invocation_of(write)[0]:
            return text
        return f"{text} of workgroup {self._launch.workgroup_id(group)}"

    def _element(self, event: int) -> tuple[str, list[int]]:
        site, address = self._log.site_of(event), int(self._log.address[event])
        if not site.is_texel:
            return site.element_at(address)
        image = self._launch.images[self._log.home[event] - len(self._launch.extents)]
        level, coordinates = image.texel_at(address)
        of_level = f" of level {level}" if level else ""
        texel = ", ".join(map(str, coordinates))
        return f"texel ({texel}){of_level} of {site.variable}", coordinates

    def _cause(self, write: int, event: int, missing: Missing) -> str:
        site, other = self._log.site_of(write), self._log.site_of(event)
        scope, wording = self._memory.scope_of(write, event), _WORDINGS[site.storage_class]
        wider = "the device" if scope == Reach.DEVICE else "the workgroup"
        if site.act in ATOMIC and other.act in ATOMIC:
            return f", but they are not in each other's scope. Both need the scope of {wider}."
        if missing == Missing.NOTHING:
            return "."
        if missing == Missing.SCOPE:
            return f". What orders {wording.name} between them needs the scope of {wider}."
        of_memory = f"of {wording.name}"
        if scope == Reach.DEVICE:
            of_memory += " with the scope of the device"
        if missing == Missing.ACQUIRE:
            return f". The first is released, but no acquire {of_memory} precedes the second."
        if missing == Missing.RELEASE:
            return f". The second has an acquire, but no release {of_memory} follows the first."
        if missing == Missing.BARRIER:
            return self._with_nothing_between(site, other, scope)
        if self._log.epoch[write] == self._log.epoch[event] or scope == Reach.DEVICE:
            return (
                f". A barrier or an atomic between them lacks a release and an acquire {of_memory}."
            )
        return f", across a barrier that does not order {wording.name}.{self._fence(wording)}"

    def _with_nothing_between(self, write: Site, other: Site, scope: Reach) -> str:
        said = ", with no barrier between."
        if scope == Reach.DEVICE:
            said = ", and nothing orders the two workgroups."
        if write.act in ATOMIC and other.act == Act.READ:
            return f"{said} If any of its values will do, read it atomically."
        are_relaxed = self._model.has_atomics and not self._model.may_have_flags(
            write.storage_class
        )
        if scope == Reach.DEVICE and are_relaxed and not {write.act, other.act} & {*ATOMIC}:
            name = _WORDINGS[write.storage_class].name
            return f"{said} An atomic would, only with a release and an acquire of {name}."
        return said

    def _fence(self, wording: _Wording) -> str:
        if self._is_hlsl:
            return f" {wording.hlsl}MemoryBarrierWithGroupSync() does."
        if self._is_glsl and self._model.is_vulkan:
            return f" Use a controlBarrier with gl_StorageSemantics{wording.glsl}."
        return f" Add memoryBarrier{wording.glsl}() before it." if self._is_glsl else ""

    def _coherence_advice(self, write: int, event: int, missing: Missing) -> str:
        if missing == Missing.BARRIER:
            return ""
        log, scope = self._log, self._memory.scope_of(write, event)
        turn = log.row if scope == Reach.DEVICE else log.epoch
        first, second = (write, event) if turn[write] <= turn[event] else (event, write)
        if self._is_glsl and not self._model.is_vulkan:
            scope = Reach.DEVICE  # GLSL's fences are for coherent variables, even in a workgroup.
        sites = incoherent(self._log.site_of(first), self._log.site_of(second), scope)
        if not (names := " and ".join(dict.fromkeys(each.variable for each in sites))):
            return ""
        advice = f" Declare {names} {'globallycoherent' if self._is_hlsl else 'coherent'}."
        if missing == Missing.NOTHING:
            return f" They are in order, but that carries data only in coherent memory.{advice}"
        return advice


def _how(site: Site) -> str:
    return " atomically" if site.act in ATOMIC else " in a matrix" if site.tile else ""
