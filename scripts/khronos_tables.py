"""Write `workbench/khronos/` anew from Khronos's Vulkan registry and SPIR-V grammar.

    python scripts/khronos_tables.py FOLDER...

The folders must hold vk.xml, spir-v.xml and spirv.core.grammar.json somewhere: a Vulkan SDK, or
checkouts of Vulkan-Headers and SPIRV-Headers.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

TABLES = Path(__file__).resolve().parent.parent / "workbench" / "khronos"
NOTICE = "Written by scripts/khronos_tables.py. Do not edit it."

OPERANDS_MEANING = (
    "The opcodes that have literals (l) among their ids (i). The last letter repeats."
)

SPIRV_ENUMERATIONS = [
    "BuiltIn",
    "Capability",
    "CooperativeMatrixUse",
    "Decoration",
    "Dim",
    "ExecutionMode",
    "ExecutionModel",
    "FPEncoding",
    "ImageFormat",
    "Scope",
    "SourceLanguage",
    "StorageClass",
]
# What the runtime uses, and the `vulkan` package lacks or defines as None.
VULKAN_STRUCTS = [
    "VkCooperativeMatrixFlexibleDimensionsPropertiesNV",
    "VkCooperativeMatrixPropertiesKHR",
    "VkCooperativeVectorPropertiesNV",
    "VkPhysicalDeviceCooperativeMatrix2PropertiesNV",
    "VkPhysicalDeviceCooperativeVectorPropertiesNV",
    "VkPhysicalDeviceFloatControlsProperties",
]
VULKAN_CONSTANTS = [
    "VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT",
    "VK_FORMAT_FEATURE_2_STORAGE_READ_WITHOUT_FORMAT_BIT",
    "VK_FORMAT_FEATURE_2_STORAGE_WRITE_WITHOUT_FORMAT_BIT",
    "VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT",
    "VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT",
    "VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT",
    "VK_SCOPE_WORKGROUP_KHR",
]
# The workbench uses these, though no SPIR-V capability or extension leads to them.
OTHER_EXTENSIONS = [
    "VK_EXT_external_memory_host",
    "VK_EXT_scalar_block_layout",
    "VK_EXT_subgroup_size_control",
    "VK_KHR_maintenance4",
    "VK_KHR_pipeline_executable_properties",
    "VK_KHR_portability_subset",
    "VK_KHR_shader_subgroup_extended_types",
    "VK_KHR_uniform_buffer_standard_layout",
    "VK_KHR_zero_initialize_workgroup_memory",
]


def enumeration(name: str, members: list[tuple[str, int]]) -> str:
    # Dim has members such as 1D, which Python cannot spell.
    lines = [f"    {name * key[0].isdigit()}{key} = {value}" for key, value in members]
    # An Enum this large would take longer to import than a shader takes to compile.
    return "\n".join([f"class {name}:", *lines])


def operand_pattern(instruction: dict[str, Any]) -> str:
    """A letter for each operand: "i" for an id, and "l" for a literal."""
    letters = {"ImageOperands": "li", "PairIdRefIdRef": "i"}
    kinds = (each["kind"] for each in instruction.get("operands", ()))
    return "".join(letters.get(kind, "i" if kind.startswith("Id") else "l") for kind in kinds)


def spirv_table(grammar: dict[str, Any], tools: Element) -> str:
    version = "{major_version}.{minor_version} revision {revision}".format(**grammar)
    instructions = grammar["instructions"]
    kinds = {each["kind"]: each.get("enumerants") for each in grammar["operand_kinds"]}
    parts = [
        f'"""SPIR-V {version}. {NOTICE}"""',
        f"MAGIC = {grammar['magic_number']}",
        enumeration("Op", [(each["opname"][2:], each["opcode"]) for each in instructions]),
    ]
    for kind in SPIRV_ENUMERATIONS:
        members = [
            (name, each["value"])
            for each in kinds[kind]
            for name in (each["enumerant"], *each.get("aliases", ()))
        ]
        parts.append(enumeration(kind, members))
    classes, typed = defaultdict(list), []
    for each in instructions:
        classes[each["class"]].append(each["opcode"])
        if any(operand["kind"] == "IdResultType" for operand in each.get("operands", ())):
            typed.append(each["opcode"])
    patterns = {each["opcode"]: operand_pattern(each) for each in instructions}
    literals = defaultdict(list)
    for opcode, pattern in patterns.items():
        if "l" in pattern and opcode not in classes["@exclude"]:
            literals[pattern].append(opcode)
    extensions = {c["value"]: c["extensions"] for c in kinds["Capability"] if "extensions" in c}
    generators = {
        f"{each.get('vendor')} {each.get('tool', '')}".strip(): int(each.attrib["value"])
        for each in tools.iterfind("ids[@type='vendor']/id")
    }
    return "\n\n".join(
        [
            *parts,
            numbers("CLASSES", "The opcodes of each class in the specification.", classes),
            numbers("TYPED", "The opcodes whose first two operands are a type and an id.", typed),
            numbers("OPERANDS", OPERANDS_MEANING, dict(sorted(literals.items()))),
            assigned("CAPABILITY_EXTENSIONS", "What brings a capability in.", extensions),
            assigned("GENERATORS", "The number that each tool puts in a header.", generators),
        ]
    )


def assigned(name: str, meaning: str, value: object, kind: str = "") -> str:
    return f'{name}{kind and ": "}{kind} = {value!r}\n"""{meaning}"""'


def numbers(name: str, meaning: str, value: list[int] | dict[str, list[int]]) -> str:
    """As `assigned`, but with many numbers to a line."""

    def rows(items: list[int], indent: str) -> str:
        lines = (", ".join(map(str, items[at : at + 14])) for at in range(0, len(items), 14))
        return "{\n" + "".join(f"{indent}    {line},\n" for line in lines) + indent + "}"

    if isinstance(value, dict):
        inner = "".join(f'    "{key}": {rows(each, "    ")},\n' for key, each in value.items())
        text = f"{{\n{inner}}}"
    else:
        text = rows(value, "")
    return f'# fmt: off\n{name} = {text}\n"""{meaning}"""\n# fmt: on'


class VulkanRegistry:
    """vk.xml, with every alias resolved."""

    def __init__(self, root: Element) -> None:
        self.root = root
        self.structs = {
            each.attrib["name"]: each for each in root.iterfind("types/type[@category='struct']")
        }
        self.extensions = {
            each.attrib["name"]: each
            for each in root.iterfind("extensions/extension")
            if "vulkan" in each.attrib["supported"].split(",")
        }
        self.values: dict[str, int] = {}
        aliases = {}
        for owner in (
            *root.iterfind("enums"),
            *root.iterfind("feature"),
            *self.extensions.values(),
        ):
            for each in owner.iter("enum"):
                if "alias" in each.attrib:
                    aliases[each.attrib["name"]] = each.attrib["alias"]
                elif (value := self._value(each, owner)) is not None:
                    self.values[each.attrib["name"]] = value
        self.values |= {name: self.values[to] for name, to in aliases.items() if to in self.values}
        self.providers: dict[str, dict[str, None]] = defaultdict(dict)
        """For each struct, the versions and extensions that have it."""
        for owner in (*root.iterfind("feature"), *self.extensions.values()):
            name = re.sub(r"VK_\w*VERSION_", "VK_VERSION_", owner.attrib["name"])
            for each in owner.iterfind("require/type"):
                if each.attrib["name"] in self.structs and not name.startswith("VKSC"):
                    self.providers[self.real_name(each.attrib["name"])][name] = None

    @staticmethod
    def _value(enum: Element, owner: Element) -> int | None:
        if "bitpos" in enum.attrib:
            return 1 << int(enum.attrib["bitpos"])
        if "offset" in enum.attrib:
            number = int(enum.get("extnumber") or owner.attrib["number"])
            return 1_000_000_000 + 1000 * (number - 1) + int(enum.attrib["offset"])
        return int(enum.attrib["value"]) if enum.get("value", "").isdigit() else None

    def real_name(self, struct: str) -> str:
        return self.structs[struct].get("alias", struct)

    def record(self, struct: str, renamed: dict[str, str]) -> tuple[int, tuple[str, ...]]:
        """The sType of a struct of 32-bit members, and those members."""
        first, _, *members = self.structs[struct].iterfind("member")
        names = [str(each.findtext("name")) for each in members]
        return self.values[first.attrib["values"]], tuple(renamed.get(n, n) for n in names)

    def version(self) -> tuple[int, int, int]:
        minor = max(int(each.attrib["number"][2:]) for each in self.root.iterfind("feature"))
        header = self.root.find("types/type[name='VK_HEADER_VERSION']/name")
        assert header is not None and header.tail
        return 1, minor, int(header.tail)


def subgroup_name(bit: str) -> str:
    """VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT becomes subgroupShuffleRelative."""
    words = bit.removeprefix("VK_SUBGROUP_FEATURE_").partition("_BIT")[0]
    return "subgroup" + words.title().replace("_", "")


def enabling(entry: Element) -> tuple[str, ...]:
    """The versions, extensions, features and properties of which any one allows an entry."""

    def name(way: dict[str, str]) -> str:
        if way.get("value", "").startswith("VK_SUBGROUP_FEATURE_"):
            return subgroup_name(way["value"])
        keys = ("version", "extension", "alias", "feature", "member")
        return next(way[key] for key in keys if key in way)

    return tuple(dict.fromkeys(name(each.attrib) for each in entry.iterfind("enable")))


def alternatives(depends: str) -> tuple[tuple[str, ...], ...]:
    """A dependency such as "(a,b)+c" as lists of which any one will do: a and c, or b and c."""
    tokens = iter(re.findall(r"[\w:]+|[(),+]", depends))

    def group(tokens: Iterator[str]) -> list[tuple[str, ...]]:
        found: list[tuple[str, ...]] = [()]
        operator = "+"
        for token in tokens:
            if token == ")":
                break
            if token in ",+":
                operator = token
                continue
            operand = group(tokens) if token == "(" else [(token,)]
            joined = [left + right for left, right in product(found, operand)]
            found = joined if operator == "+" else found + operand
        return found

    return tuple(group(tokens))


def vulkan_table(root: Element) -> str:
    registry = VulkanRegistry(root)
    capabilities = {e.attrib["name"]: enabling(e) for e in root.iter("spirvcapability")}
    spirv_extensions = {e.attrib["name"]: enabling(e) for e in root.iter("spirvextension")}
    entries = (*root.iter("spirvcapability"), *root.iter("spirvextension"))
    ways = [each.attrib for entry in entries for each in entry.iterfind("enable")]
    named = {way["extension"] for way in ways if "extension" in way}
    named |= {name for way in ways for name in way.get("requires", "").split(",")}
    extensions = sorted((named | set(OTHER_EXTENSIONS)) & registry.extensions.keys())
    depends = {n: alternatives(registry.extensions[n].get("depends", "")) for n in extensions}
    # Two extensions have a feature of the same name as another's, and an alias to tell them apart.
    renamed = {w["struct"]: {w["feature"]: w["alias"]} for w in ways if "alias" in w}
    features = {
        name: tuple(providers)
        for name, providers in sorted(registry.providers.items())
        if "VkPhysicalDeviceFeatures2" in registry.structs[name].get("structextends", "")
        and not providers.keys().isdisjoint(extensions)
    }
    structs = {n: registry.record(n, renamed.get(n, {})) for n in (*features, *VULKAN_STRUCTS)}
    subgroups = {
        subgroup_name(name): value
        for name, value in registry.values.items()
        if name.startswith("VK_SUBGROUP_FEATURE_")
    }
    components = {
        value: re.sub(r"^VK_COMPONENT_TYPE_|_[A-Z]+$", "", name).lower()
        for name, value in reversed(registry.values.items())
        if name.startswith("VK_COMPONENT_TYPE_")
    }
    names = "dict[str, tuple[str, ...]]"
    return "\n\n".join(
        [
            '"""Vulkan {}.{}.{}. {}"""'.format(*registry.version(), NOTICE),
            f"VERSION = {registry.version()}",
            "\n".join(f"{name} = {registry.values[name]:#x}" for name in VULKAN_CONSTANTS),
            assigned("CAPABILITIES", "A device needs any one of these.", capabilities, names),
            assigned("SPIRV_EXTENSIONS", "Likewise.", spirv_extensions, names),
            assigned(
                "DEVICE_EXTENSIONS",
                "Those that concern shaders. Each needs all that is in any one of its tuples.",
                depends,
                "dict[str, tuple[tuple[str, ...], ...]]",
            ),
            assigned(
                "FEATURE_STRUCTS", "The versions and extensions that have each.", features, names
            ),
            assigned(
                "STRUCTS",
                "The sType of each, and its members after pNext, which all take 32 bits.",
                structs,
                "dict[str, tuple[int, tuple[str, ...]]]",
            ),
            assigned("SUBGROUP_OPERATIONS", "The bits of supportedOperations.", subgroups),
            assigned("COMPONENT_TYPES", "VkComponentTypeKHR.", dict(sorted(components.items()))),
        ]
    )


def formatted(text: str) -> str:
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(TABLES / "table.py")]
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def find(name: str, folders: list[str]) -> Path:
    found = sorted(path for each in folders for path in Path(each).rglob(name))
    if not found:
        sys.exit(f"No {name} was found.\n{__doc__}")
    return found[-1]  # SPIRV-Headers has older grammars too, in folders before "unified1".


def main(folders: list[str]) -> None:
    grammar = json.loads(find("spirv.core.grammar.json", folders).read_bytes())
    tools = ElementTree.parse(find("spir-v.xml", folders)).getroot()
    registry = ElementTree.parse(find("vk.xml", folders)).getroot()
    (TABLES / "spirv.py").write_text(formatted(spirv_table(grammar, tools)))
    (TABLES / "vulkan.py").write_text(formatted(vulkan_table(registry)))


if __name__ == "__main__":
    main(sys.argv[1:])
