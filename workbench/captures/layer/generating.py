"""Writing the layer's table of functions, and a logging twin of each command, from vk.xml.

A command buffer is recorded anew when one of its dispatches is to be copied. So the layer must
keep every command, with all that its arguments point to.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

_DISPATCHED_BY_DEVICE = ("VkDevice", "VkQueue", "VkCommandBuffer")
# Which of its pointers are valid depends on its other members, so descriptors.cpp copies it.
_BY_HAND = "VkWriteDescriptorSet"
# The layer changes a struct in this one's chain, and needs a copy to do so.
_ALSO_COPIED = "VkBufferCreateInfo"
# These give the device no work of their own, so they may fall inside the next dispatch's time.
_NO_WORK = re.compile(
    r"Cmd(Bind|Push|PipelineBarrier|WriteTimestamp|DebugMarker|\w+DebugUtilsLabel)"
)
# After these, sets and push constants are no longer all that a dispatch sees.
_OTHER_BINDING = re.compile(r"Cmd(BindDescriptorBuffers|Bind\w+Heap|PushData)")
# These may run compute work that the layer cannot follow.
_OTHER_DISPATCH = re.compile(
    r"Cmd(ExecuteGeneratedCommandsNV|Dispatch(?!Base$|Indirect$)\w|Cu(da)?LaunchKernel)"
)


class _Declared(NamedTuple):
    """A parameter, or a member of a struct."""

    text: str
    type: str
    name: str
    length: str | None
    strided: bool


class _Signature(NamedTuple):
    result: str
    parameters: list[_Declared]
    names: list[str]
    """Its aliases, and last its own name."""


def _for_vulkan(elements: list[ElementTree.Element]) -> list[ElementTree.Element]:
    return [each for each in elements if "vulkan" in each.get("api", "vulkan").split(",")]


def _declared(element: ElementTree.Element) -> _Declared:
    for comment in element.findall("comment"):
        element.remove(comment)
    return _Declared(
        " ".join("".join(element.itertext()).split()),
        element.findtext("type", ""),
        element.findtext("name", ""),
        element.get("altlen") or element.get("len"),
        "stride" in element.attrib,
    )


class Generator:
    """Writes C++ for the commands that `header`, which is vulkan_core.h, declares."""

    def __init__(self, registry: Path, header: Path) -> None:
        root = ElementTree.parse(registry).getroot()
        known = set(re.findall(r"\w+", header.read_text()))
        self._functions: dict[str, _Signature] = {}
        commands = _for_vulkan(root.findall("commands/command"))
        for each in commands:
            name = each.findtext("proto/name", "")
            parameters = [*map(_declared, _for_vulkan(each.findall("param")))]
            if name in known and parameters[0].type in _DISPATCHED_BY_DEVICE:
                aliases = [other.attrib["name"] for other in commands if other.get("alias") == name]
                result = each.findtext("proto/type", "")
                self._functions[name[2:]] = _Signature(result, parameters, [*aliases, name])
        types = {
            each.attrib["name"]: each
            for each in _for_vulkan(root.findall("types/type"))
            if each.get("category") in ("struct", "union") and each.get("name") in known
        }
        self._aliases = {name: e.attrib["alias"] for name, e in types.items() if e.get("alias")}
        self._types = {name: each for name, each in types.items() if name not in self._aliases}
        self._members = {
            name: [*map(_declared, _for_vulkan(each.findall("member")))]
            for name, each in self._types.items()
        }
        self._texel_bytes = {
            each.attrib["name"]: each.attrib["blockSize"]
            for each in root.findall("formats/format")
            if each.attrib["name"] in known
            and not {"compressed", "chroma"} & each.attrib.keys()
            and all(part.attrib["name"] in "RGBA" for part in each.findall("component"))
        }
        self._copied = [_BY_HAND, _ALSO_COPIED]

    def table(self) -> str:
        """A header with a pointer for each of a device's functions, and the twins' prototypes."""
        lines = ["#pragma once", "#include <vulkan/vulkan_core.h>", "struct Table {"]
        lines += [f"PFN_vk{name} {name};" for name in self._functions]
        lines += ["};", "namespace logged {"]
        lines += [f"{self._prototype(name)};" for name in self._commands()]
        return "\n".join([*lines, "}", ""])

    def commands(self) -> str:
        """The source of the twins, and of `copy_chain`, `functions` and `color_formats`."""
        twins = [line for name in self._commands() for line in self._twin(name)]
        copiers, cases = [], []
        for name in self._copied:  # It grows as members and extensions are met.
            body = "".join(
                self._copy(each, "s.", self._members[name]) for each in self._members[name]
            )
            if name != _BY_HAND:
                copiers.append(f"static void deepen(Log& log, {name}& s) {{{body}}}")
            for other, element in self._types.items():
                if name in element.get("structextends", "").split(","):
                    self._need(other)
            for kind in self._types[name].findall("member[@values]"):
                cases.append(f"case {kind.get('values')}: return deep(log, (const {name}*)p, 1);")
        entries = [
            f'{{"{alias}", "{name}", offsetof(Table, {name}), {self._twin_of(name)}}},'
            for name, function in self._functions.items()
            for alias in function.names
        ]
        return "\n".join(
            [
                '#include "recording.h"',
                *(f"static void deepen(Log&, {name}&);" for name in self._copied[1:]),
                "template <class T> static T* deep(Log& log, const T* p, size_t n) {",
                "T* copy = log.copy(p, n);",
                "for (size_t i = 0; copy && i < n; i++) deepen(log, copy[i]);",
                "return copy; }",
                *copiers,
                "const void* copy_chain(Log& log, const void* p) { if (!p) return p;",
                "switch (((const VkBaseInStructure*)p)->sType) {",
                *cases,
                'default: log.refuse("a struct that the layer does not know"); return nullptr; }}',
                *twins,
                "const std::vector<Function> functions = {",
                *entries,
                "};",
                "const std::map<VkFormat, Format> color_formats = {",
                *(f'{{{name}, {{"{name}", {size}}}}},' for name, size in self._texel_bytes.items()),
                "};",
                "",
            ]
        )

    def _commands(self) -> list[str]:
        return [name for name in self._functions if name.startswith("Cmd")]

    def _twin_of(self, name: str) -> str:
        return f"(PFN_vkVoidFunction)logged::{name}" if name.startswith("Cmd") else "nullptr"

    def _prototype(self, name: str, scope: str = "") -> str:
        result, parameters, _ = self._functions[name]
        return f"{result} {scope}{name}({', '.join(each.text for each in parameters)})"

    def _twin(self, name: str) -> Iterator[str]:
        """The C++ of a function that logs a command with its arguments, and passes it on."""
        parameters = self._functions[name].parameters
        call = f"{name}({', '.join(each.name for each in parameters)});"
        yield f"{self._prototype(name, 'logged::')} {{"
        yield "Recording& r = recording_of(commandBuffer); Log& log = r.log;"
        if not _NO_WORK.match(name):
            yield "r.ends_in_dispatch = false;"
        if _OTHER_BINDING.match(name):
            yield "r.uses_descriptor_buffers = true;"
        if _OTHER_DISPATCH.match(name):
            yield f'r.device.warn("The work of vk{name} is missing.");'
        # The copies hide the parameters in a block. The driver gets the program's own pointers.
        pointers = [each for each in parameters if "*" in each.text or "[" in each.text]
        yield from (f"auto given_{each.name} = {each.name};" for each in pointers)
        yield "{"
        yield from (f"auto {each.name} = given_{each.name};" for each in pointers)
        for each in parameters:
            if sized := re.search(r"\[(\w+)\]$", each.text):
                yield f"{each.name} = log.copy({each.name}, {sized[1]});"
            else:
                yield self._copy(each, "", parameters, f"vk{name}")
        yield f"log.add([=](const Table& vk, VkCommandBuffer commandBuffer) {{ vk.{call} }});"
        yield f"}} return r.vk.{call} }}"

    def _copy(self, one: _Declared, owner: str, siblings: list[_Declared], within: str = "") -> str:
        """C++ that makes `one` point to a copy of what it points to."""
        target, kind = owner + one.name, self._aliases.get(one.type, one.type)
        refusal = f'log.refuse("{within or one.text}");'
        if "*" not in one.text:
            if not self._points(kind):
                return ""
            if "[" in one.text or self._types[kind].get("category") == "union":
                return refusal
            self._need(kind)
            return f"deepen(log, {target});"
        if one.name == "pNext":
            return f"{target} = (decltype({target}))copy_chain(log, {target});"
        if one.length == "null-terminated":
            return f"{target} = log.copy({target}, {target} ? strlen({target}) + 1 : 0);"
        is_opaque = one.type == "void" and one.length is None
        is_union = self._points(kind) and self._types[kind].get("category") == "union"
        is_input = one.text.startswith("const") and one.text.count("*") == 1
        if is_opaque or is_union or one.strided or not is_input:
            return f"if ({target}) {refusal}"
        names = "|".join(each.name for each in siblings)
        length = re.sub(rf"\b({names})\b", rf"{owner}\1", one.length or "1")
        if one.type == "void":
            return f"{target} = log.copy((const char*){target}, {length});"
        if self._points(kind):
            self._need(kind)
            return f"{target} = deep(log, {target}, {target} ? {length} : 0);"
        return f"{target} = log.copy({target}, {length});"

    def _points(self, name: str) -> bool:
        """Whether it is a struct that holds a pointer. A union's host address is never used."""
        return not name.startswith("VkDeviceOrHostAddress") and any(
            "*" in each.text or self._points(self._aliases.get(each.type, each.type))
            for each in self._members.get(name, ())
        )

    def _need(self, name: str) -> None:
        if name not in self._copied:
            self._copied.append(name)
