"""Telling which rule of SPIR-V a validator's message is about."""

import re

# The validation layer files whatever has no id of its own under these two structs.
_RULE_ID = re.compile(r"VUID-(?!VkShaderModuleCreateInfo|VkPipelineShaderStageCreateInfo)[\w-]+")
_LAYERS_PREAMBLE = re.compile(r"\A.*?spirv-val[^\n]*:\n", re.DOTALL)
_PARTICULARS = re.compile(r"\[%[^\]]*\]|%\w+|\d+")


def broken_rule(message: str) -> str:
    """A text that is equal for two messages about one rule, whichever modules broke it.

    It is the rule's id, or else the complaint without its ids, names and numbers.
    """
    if found := _RULE_ID.search(message):
        return found[0]
    complaint = _LAYERS_PREAMBLE.sub("", message).strip().partition("\n")[0]
    return _PARTICULARS.sub("", complaint)
