"""Image formats, under their GLSL names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    name: str
    vulkan: str
    channels: int
    dtype: str
    normalised: bool

    @property
    def kind(self) -> str:
        """What a shader reads from it: "f", "i" or "u"."""
        return "f" if self.normalised else self.dtype[0]

    @property
    def texel_bytes(self) -> int:
        return self.channels * int(self.dtype[1])


_FAMILIES = (
    ("f", "SFLOAT", "f", (16, 32)),
    ("", "UNORM", "u", (8, 16)),
    ("_snorm", "SNORM", "i", (8, 16)),
    ("i", "SINT", "i", (8, 16, 32)),
    ("ui", "UINT", "u", (8, 16, 32)),
)

FORMATS = {
    f"{channels}{bits}{suffix}": Format(
        f"{channels}{bits}{suffix}",
        f"VK_FORMAT_{''.join(f'{c.upper()}{bits}' for c in channels)}_{numeric}",
        len(channels),
        f"{kind}{bits // 8}",
        numeric.endswith("NORM"),
    )
    for suffix, numeric, kind, widths in _FAMILIES
    for bits in widths
    for channels in ("r", "rg", "rgba")
}

# In the order of SPIR-V's Image Format enumeration.
SPIRV_FORMATS = """unknown rgba32f rgba16f r32f rgba8 rgba8_snorm rg32f rg16f r11f_g11f_b10f r16f
rgba16 rgb10_a2 rg16 rg8 r16 r8 rgba16_snorm rg16_snorm rg8_snorm r16_snorm r8_snorm rgba32i rgba16i
rgba8i r32i rg32i rg16i rg8i r16i r8i rgba32ui rgba16ui rgba8ui r32ui rgb10_a2ui rg32ui rg16ui rg8ui
r16ui r8ui r64ui r64i""".split()  # noqa: SIM905
