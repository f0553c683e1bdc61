"""Validating a module that was made from a captured one, which may be invalid itself.

Other compilers break rules that drivers do not mind. naga, for one, gives a stride to arrays in
shared memory.
"""

from workbench.compiler.requests import RejectedError
from workbench.compiler.spirv_tools import Tools
from workbench.spirv.validity import broken_rule

_WITHOUT_VULKANS_RULES = "spv1.6"


def validate(tools: Tools, module: bytes, target_env: str, captured: bytes) -> None:
    """Raise `RejectedError` for a broken rule, unless `captured` is given and breaks it too.

    The validator stops at its first complaint, so an excused one would hide all later ones. The
    module is therefore validated again by SPIR-V's own rules, without those that Vulkan adds.
    """
    for environment in (target_env, _WITHOUT_VULKANS_RULES):
        try:
            return tools.validate(module, environment)
        except RejectedError as fault:
            if not captured or broken_rule(fault.message) != _rule(tools, captured, environment):
                raise
    return None


def _rule(tools: Tools, module: bytes, environment: str) -> str | None:
    """The first rule that a module breaks."""
    try:
        tools.validate(module, environment)
    except RejectedError as fault:
        return broken_rule(fault.message)
    return None
