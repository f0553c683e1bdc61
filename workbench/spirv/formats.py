"""Image formats, under their GLSL names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    name: str
    vulkan: str
    channels: int
    dtype: str
    normalised: bool
    bits: tuple[int, ...] = ()
    """For a packed format, the width of each channel in a 32-bit word, from its low end."""

    @property
    def kind(self) -> str:
        """What a shader reads from it: "f", "i" or "u"."""
        return "f" if self.normalised else self.dtype[0]

    @property
    def texel_bytes(self) -> int:
        return 4 if self.bits else self.channels * int(self.dtype[1])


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

FORMATS |= {
    each.name: each
    for each in (
        Format("r11f_g11f_b10f", "VK_FORMAT_B10G11R11_UFLOAT_PACK32", 3, "f2", False, (11, 11, 10)),
        Format("rgb10_a2", "VK_FORMAT_A2B10G10R10_UNORM_PACK32", 4, "u2", True, (10, 10, 10, 2)),
        Format("rgb10_a2ui", "VK_FORMAT_A2B10G10R10_UINT_PACK32", 4, "u2", False, (10, 10, 10, 2)),
        Format("r64i", "VK_FORMAT_R64_SINT", 1, "i8", False),
        Format("r64ui", "VK_FORMAT_R64_UINT", 1, "u8", False),
    )
}


def format_in_spirv(spirv_name: str) -> str:
    """GLSL's name for a format, which differs from SPIR-V's only in case and underscores."""
    plain = spirv_name.lower()
    return next((name for name in FORMATS if name.replace("_", "") == plain), plain)
