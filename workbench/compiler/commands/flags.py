"""The flags of glslc, glslangValidator, slangc and spirv-opt. One that is not here is refused."""

import re
from collections import deque
from collections.abc import Sequence

from workbench.compiler.commands.command_line import CommandLine

PROGRAMS = {
    "glslc": "glslc",
    "glslangValidator": "glslangValidator",
    "glslang": "glslangValidator",
    "slangc": "slangc",
    "spirv-opt": "spirv-opt",
}
"""By the name of the file."""

_UNEXPANDED = re.compile(r"\$[\w{(<]|`|^@")
_LEVELS = {"-O": "performance", "-Os": "size", "-O0": "none"}
_GLSLC_SWITCHES = re.compile(
    r"-g|-fnan-clamp|-fauto-bind-uniforms|-fhlsl-(iomap|offsets|16bit-types)|-std=\d{3}(core|es)?"
)
_GLSLC_BASES = re.compile(r"-f(image|sampler|texture|ubo|cbuffer|ssbo|uav)-binding-base")
_GLSLC_ASIDE = re.compile(r"-c|-w|-Werror|-MD|-mfmt=\w+|-fauto-map-locations|-finvert-y")

_GLSLANG_ASIDE = re.compile(
    r"-[lstwxC]|--(quiet|spirv-val|enhanced-msgs|error-column|absolute-path|aml|auto-map-locations)"
)
_GLSLANG_SWITCHES = {
    "-g": "-g",
    "--nan-clamp": "-fnan-clamp",
    "--amb": "-fauto-bind-uniforms",
    "--auto-map-bindings": "-fauto-bind-uniforms",
}
_CLEAN_UP = ("--eliminate-dead-code-aggressive", "--vector-dce", "--eliminate-dead-inserts")
_GLSLANG_FOR_SIZE = (
    "--eliminate-dead-branches",
    "--merge-return",
    "--inline-entry-points-exhaustive",
    "--eliminate-dead-functions",
    "--scalar-replacement=100",
    "--convert-local-access-chains",
    "--eliminate-local-single-block",
    "--eliminate-local-single-store",
    "--simplify-instructions",
    *_CLEAN_UP,
    "--eliminate-dead-code-aggressive",
    "--eliminate-dead-branches",
    "--merge-blocks",
    "--eliminate-local-multi-store",
    "--if-conversion",
    "--simplify-instructions",
    *_CLEAN_UP,
    "--redundancy-elimination",
    "--eliminate-dead-code-aggressive",
    "--cfg-cleanup",
)
"""glslang's -Os is a list of its own, and not that of spirv-opt."""

_SLANG_VALUES = {
    r"-O[0-3]?|-g[0-3]?|-W[\w-]+|-matrix-layout-(row|column)-major|-emit-spirv-directly": 0,
    r"-fvk-use-(entrypoint-name|(scalar|gl|dx|c)-layout|dx-position-w)|-fvk-invert-y": 0,
    r"-force-glsl-scalar-layout|-preserve-params|-zero-initialize|-default-image-format-unknown": 0,
    r"-ignore-capabilities|-restrictive-capability-check|-skip-spirv-validation": 0,
    r"-entry|-stage|-profile|-capability|-fp-mode|-denorm-mode-fp\d\d|-std|-line-directive-mode": 1,
    r"-warnings-(disable|as-errors)": 1,
    r"-fvk-[btsu]-shift|-fvk-bind-globals": 2,
}
"""How many values follow the flags that Slang is handed. None of them names a file."""
_SLANG_ASIDE = re.compile(r"-depfile|-reflection-json|-source-embed-(style|name|language)")


def parse_command(program: str, arguments: Sequence[str]) -> CommandLine:
    """Parse the arguments of `program`, which is one of the values of `PROGRAMS`."""
    command = CommandLine(program=program)
    # A reader takes in one flag and its values, and says whether it knows that flag.
    if program == "glslc":
        read_flag = _glslc
    elif program == "glslangValidator":
        read_flag = _glslang
        command.makes_spirv = False
    elif program == "slangc":
        read_flag = _slangc
        command.target_env = "vulkan1.2"
    else:
        read_flag = _spirv_opt
        command.passes = [()]
    command.refused += filter(_UNEXPANDED.search, arguments)
    words = deque(arguments)
    while words:
        word = words.popleft()
        try:
            if not word.startswith("-"):
                command.sources.append(word)
            elif not read_flag(command, word, words):
                command.refused.append(word)
        except IndexError:
            command.refused.append(f"{word} without its value")
    if program == "slangc":
        by_suffix = "spirv" if (command.output or "").endswith(".spv") else ""
        command.makes_spirv = command.aside.get("-target", by_suffix) == "spirv"
    for version in re.findall(r"(?:spv=spv|spirv_)(1[._][0-6])", " ".join(command.flags)):
        command.allow_spirv(version.replace("_", "."))
    return command


def _joined_value(word: str, rest: deque[str]) -> str:
    """The value of a one-letter flag, which may follow it with or without a space."""
    return word[2:] or rest.popleft()


def _glslc(command: CommandLine, word: str, rest: deque[str]) -> bool:
    name, _, value = word.partition("=")
    if word.startswith("-D"):
        command.define(_joined_value(word, rest))
    elif word.startswith("-I"):
        command.include_dirs.append(_joined_value(word, rest))
    elif word.startswith("-o"):
        command.output = _joined_value(word, rest)
    elif word.startswith("-x"):
        command.language = _joined_value(word, rest)
        return command.language in ("glsl", "hlsl")
    elif word in _LEVELS:
        command.optimize = _LEVELS[word]
    elif name == "--target-env":
        command.aim_at("vulkan1.0" if value == "vulkan" else value, word)
    elif name == "-fshader-stage":
        command.stage = value
    elif name == "-fentry-point":
        command.entry = value
    elif _GLSLC_SWITCHES.fullmatch(word) or re.fullmatch(r"--target-spv=spv1\.[0-6]", word):
        command.flags.append(word)
    elif _GLSLC_BASES.fullmatch(word):
        stage = "compute" if rest[0].isdecimal() else rest.popleft()
        base = rest.popleft()
        if stage.startswith("comp"):
            command.flags += [word.replace("cbuffer", "ubo"), base]
        return base.isdecimal()
    elif word in ("-MF", "-MT"):
        command.aside[word] = rest.popleft()
    elif _GLSLC_ASIDE.fullmatch(word):
        command.aside[name] = value
    elif word in ("-E", "-M", "-MM", "--version", "--help", "-h"):
        command.makes_spirv = False
    else:
        return False
    return True


def _glslang(command: CommandLine, word: str, rest: deque[str]) -> bool:
    """Read a flag of glslangValidator as one of glslc, which has the same front end."""
    if word in ("-V", "-V100", "-H"):
        command.makes_spirv = True
    elif word in ("--D", "--define-macro"):
        command.define(rest.popleft())
    elif word.startswith("-D") and word != "-D":  # Alone, it says that the source is HLSL.
        command.define(word[2:])
    elif word in ("--U", "--undef-macro"):
        command.defines.pop(rest.popleft(), None)
    elif word.startswith("-U"):
        command.defines.pop(word[2:], None)
    elif word.startswith("-I"):
        command.include_dirs.append(word[2:])
    elif word == "-o":
        command.output = rest.popleft()
    elif word == "-S":
        command.stage = rest.popleft()
    elif word == "--target-env":
        _glslang_target(command, rest.popleft())
    elif word in ("-e", "--entry-point", "--source-entrypoint", "--sep"):
        return rest.popleft() == "main"
    elif word == "--glsl-version":
        command.flags.append(f"-std={rest[0]}")
        return bool(re.fullmatch(r"\d{3}(es)?", rest.popleft()))
    elif word in _GLSLANG_SWITCHES:
        command.flags.append(_GLSLANG_SWITCHES[word])
    elif word == "-Os":
        command.passes.insert(0, _GLSLANG_FOR_SIZE)
    elif word == "-Od":
        return _GLSLANG_FOR_SIZE not in command.passes
    elif word == "-g0":
        command.passes.append(("--strip-debug",))
    elif word in ("--vn", "--variable-name", "--depfile"):
        command.aside[word] = rest.popleft()
    elif word.startswith("-G"):
        command.makes_spirv = True
        return False
    else:
        return bool(_GLSLANG_ASIDE.fullmatch(word))
    return True


def _glslang_target(command: CommandLine, target: str) -> None:
    command.makes_spirv = True
    if re.fullmatch(r"spirv1\.[0-6]", target):
        command.flags.append(f"--target-spv=spv{target.removeprefix('spirv')}")
    else:
        command.aim_at(target, f"--target-env {target}")


def _slangc(command: CommandLine, word: str, rest: deque[str]) -> bool:
    count = next((n for pattern, n in _SLANG_VALUES.items() if re.fullmatch(pattern, word)), None)
    if count is not None:
        values = [rest.popleft() for _ in range(count)]
        if word == "-entry" and word in command.flags:
            command.refused.append("a second -entry")
        if word == "-stage":
            command.stage = values[0]
        if word == "-profile" and re.match(r"[vpghd]s_\d", values[0]):
            command.stage = values[0]
        command.flags += [word, *values]
        return not any(each.startswith("-") for each in values)
    if word.startswith("-D"):
        command.define(_joined_value(word, rest))
    elif word.startswith("-I"):
        command.include_dirs.append(_joined_value(word, rest))
    elif word == "-o":
        if command.output is not None:
            command.refused.append("a second -o")
        command.output = rest.popleft()
    elif word == "-lang":
        command.language = rest.popleft()
        return command.language in ("slang", "hlsl")
    elif word == "-target" or _SLANG_ASIDE.fullmatch(word):
        if word == "-target" and word in command.aside:
            command.refused.append("a second -target")
        command.aside[word] = rest.popleft()
    else:
        return word == "--"
    return True


def _spirv_opt(command: CommandLine, word: str, rest: deque[str]) -> bool:
    if word == "-o":
        command.output = rest.popleft()
    elif word == "--set-spec-const-default-value":
        command.passes[0] += (f"{word}={rest.popleft()}",)
    elif re.fullmatch(r"-Os?|--(?!preserve-)[\w-]+(=[\w.]+)?", word):
        if not re.match(r"--(target-env|skip-|.*block-layout|relax-(logical|struct))", word):
            command.passes[0] += (word,)
    else:
        return False
    return True
