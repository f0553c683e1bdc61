"""The macros that every HLSL source starts with."""

from workbench.settings.backends import NEWEST_SPIRV

# VULKAN is glslang's. Slang miscompiles unorm and snorm, which the texture's format stands for.
_MACROS = {"VULKAN": "100", "__HLSL__": "1", "__SLANG__": "0", "unorm": "", "snorm": ""}
# DXC's numbers for the stages.
_STAGES = dict(enumerate(("PIXEL", "VERTEX", "GEOMETRY", "HULL", "DOMAIN", "COMPUTE", "LIBRARY")))
_STAGES |= {13: "MESH", 14: "AMPLIFICATION"}


def predefined_macros(target_env: str, has_16bit: bool) -> dict[str, str]:
    """The macros by name. Most are those of `dxc -spirv`, at the lowest profile that fits."""
    major, minor = NEWEST_SPIRV[target_env]
    macros = {f"__SHADER_STAGE_{name}": number for number, name in _STAGES.items()}
    macros |= {
        "__HLSL_VERSION": 2021,
        "__SHADER_TARGET_STAGE": macros["__SHADER_STAGE_COMPUTE"],
        "__SHADER_TARGET_MAJOR": 6,
        "__SHADER_TARGET_MINOR": 2 if has_16bit else 0,
        "__spirv__": 1,
        "__SPIRV_MAJOR_VERSION__": major,
        "__SPIRV_MINOR_VERSION__": minor,
    }
    if has_16bit:
        macros["__HLSL_ENABLE_16_BIT"] = 1
    return _MACROS | {name: str(value) for name, value in macros.items()}
