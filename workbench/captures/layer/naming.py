"""Writing the layer's names for Vulkan's structs, flags and features. See source/create_infos.h."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

_FLAG_PREFIXES = (
    "VK_BUFFER_VIEW_CREATE_",
    "VK_IMAGE_CREATE_",
    "VK_IMAGE_VIEW_CREATE_",
    "VK_PIPELINE_CREATE_2_",
    "VK_PIPELINE_SHADER_STAGE_CREATE_",
    "VK_SAMPLER_CREATE_",
    "VK_SHADER_CREATE_",
)
_CORE_FEATURES, _FEATURES_2 = "VkPhysicalDeviceFeatures", "VkPhysicalDeviceFeatures2"
_PROVISIONAL = re.compile(r"#ifdef VK_ENABLE_BETA_EXTENSIONS.*?#endif", re.DOTALL)

Structs = dict[str, ElementTree.Element]


def names_source(registry: Path, header: Path) -> str:
    """The C++ source, for all that `header`, which is vulkan_core.h, declares."""
    text = _PROVISIONAL.sub("", header.read_text())
    declared = set(re.findall(r"\w+", text))
    structs = {
        each.attrib["name"]: each
        for each in ElementTree.parse(registry).findall("types/type[@category='struct']")
        if each.attrib["name"] in declared and (not _type_of(each) or _type_of(each) in declared)
    }
    lines = [*_struct_names(structs), *_flag_names(text), *_feature_lister(structs)]
    return "\n".join(['#include "create_infos.h"', *lines, ""])


def _type_of(struct: ElementTree.Element) -> str | None:
    """Its VkStructureType, if it has one."""
    return next((each.attrib["values"] for each in struct.findall("member[@values]")), None)


def _struct_names(structs: Structs) -> Iterator[str]:
    yield "const std::map<VkStructureType, const char*> struct_names = {"
    for name, struct in structs.items():
        if "structextends" in struct.attrib and (kind := _type_of(struct)):
            yield f'{{{kind}, "{name}"}},'
    yield "};"


def _flag_names(header: str) -> Iterator[str]:
    yield "const std::map<std::string, std::map<uint64_t, const char*>> flag_names = {"
    for prefix in _FLAG_PREFIXES:
        flags = re.findall(rf"\b({prefix}\w+_BIT\w*) = 0x", header)
        entries = "".join(f'{{{name}, "{name}"}},' for name in flags)
        yield f'{{"{prefix}", {{{entries}}}}},'
    yield "};"


def _feature_lister(structs: Structs) -> Iterator[str]:
    yield "void list_features(VkStructureType type, const void* given,"
    yield "std::vector<std::string>& names) {"
    yield "auto add = [&](VkBool32 on, const char* name) __attribute__((noinline)) {"
    yield "if (on) names.push_back(name); };"
    yield "switch (type) {"
    for name, struct in structs.items():
        owner, members = f"((const {name}*)given)->", struct
        if name == _FEATURES_2:
            owner, members = f"{owner}features.", structs[_CORE_FEATURES]
        elif _FEATURES_2 not in struct.get("structextends", "").split(","):
            continue
        yield f"case {_type_of(struct)}:"
        for feature in members.findall("member[type='VkBool32']/name"):
            yield f'add({owner}{feature.text}, "{feature.text}");'
        yield "break;"
    yield "default: break; }}"
