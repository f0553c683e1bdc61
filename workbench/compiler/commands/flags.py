"""The flags of glslc, glslangValidator, slangc and spirv-opt. One that is not here is refused."""

import re
from collections.abc import Sequence

from workbench.compiler.commands.orders import Order, Words, joined_value, read_into

PROGRAMS = {
    "glslc": "glslc",
    "glslangValidator": "glslangValidator",
    "glslang": "glslangValidator",
    "slangc": "slangc",
    "spirv-opt": "spirv-opt",
}
"""By the name of the file."""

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


def order_of(program: str, arguments: Sequence[str]) -> Order:
    """`program` is one of the values of `PROGRAMS`."""
    if program == "glslc":
        order = read_into(Order(program=program), arguments, _glslc)
    elif program == "glslangValidator":
        order = read_into(Order(program=program, makes_spirv=False), arguments, _glslang)
    elif program == "slangc":
        order = read_into(Order(program=program, target_env="vulkan1.2"), arguments, _slangc)
        order.makes_spirv = order.aside.get("-target", _target_by_suffix(order)) == "spirv"
    else:
        order = read_into(Order(program=program, passes=[()]), arguments, _spirv_opt)
    for version in re.findall(r"(?:spv=spv|spirv_)(1[._][0-6])", " ".join(order.flags)):
        order.allow_spirv(version.replace("_", "."))
    return order


def _glslc(order: Order, word: str, rest: Words) -> bool:
    name, _, value = word.partition("=")
    if word.startswith("-D"):
        order.define(joined_value(word, rest))
    elif word.startswith("-I"):
        order.include_dirs.append(joined_value(word, rest))
    elif word.startswith("-o"):
        order.output = joined_value(word, rest)
    elif word.startswith("-x"):
        order.language = joined_value(word, rest)
        return order.language in ("glsl", "hlsl")
    elif word in _LEVELS:
        order.optimize = _LEVELS[word]
    elif name == "--target-env":
        order.aim_at("vulkan1.0" if value == "vulkan" else value, word)
    elif name == "-fshader-stage":
        order.stage = value
    elif name == "-fentry-point":
        order.entry = value
    elif _GLSLC_SWITCHES.fullmatch(word) or re.fullmatch(r"--target-spv=spv1\.[0-6]", word):
        order.flags.append(word)
    elif _GLSLC_BASES.fullmatch(word):
        stage = "compute" if rest[0].isdecimal() else rest.popleft()
        base = rest.popleft()
        order.flags += [word.replace("cbuffer", "ubo"), base] * stage.startswith("comp")
        return base.isdecimal()
    elif word in ("-MF", "-MT"):
        order.aside[word] = rest.popleft()
    elif _GLSLC_ASIDE.fullmatch(word):
        order.aside[name] = value
    elif word in ("-E", "-M", "-MM", "--version", "--help", "-h"):
        order.makes_spirv = False
    else:
        return False
    return True


def _glslang(order: Order, word: str, rest: Words) -> bool:
    """Its flags become those of glslc, which is the same front end."""
    if word in ("-V", "-V100", "-H"):
        order.makes_spirv = True
    elif word in ("--D", "--define-macro"):
        order.define(rest.popleft())
    elif word.startswith("-D") and word != "-D":  # Alone, it says that the source is HLSL.
        order.define(word[2:])
    elif word in ("--U", "--undef-macro"):
        order.defines.pop(rest.popleft(), None)
    elif word.startswith("-U"):
        order.defines.pop(word[2:], None)
    elif word.startswith("-I"):
        order.include_dirs.append(word[2:])
    elif word == "-o":
        order.output = rest.popleft()
    elif word == "-S":
        order.stage = rest.popleft()
    elif word == "--target-env":
        _glslang_target(order, rest.popleft())
    elif word in ("-e", "--entry-point", "--source-entrypoint", "--sep"):
        return rest.popleft() == "main"
    elif word == "--glsl-version":
        order.flags.append(f"-std={rest[0]}")
        return bool(re.fullmatch(r"\d{3}(es)?", rest.popleft()))
    elif word in _GLSLANG_SWITCHES:
        order.flags.append(_GLSLANG_SWITCHES[word])
    elif word == "-Os":
        order.passes.insert(0, _GLSLANG_FOR_SIZE)
    elif word == "-Od":
        return _GLSLANG_FOR_SIZE not in order.passes
    elif word == "-g0":
        order.passes.append(("--strip-debug",))
    elif word in ("--vn", "--variable-name", "--depfile"):
        order.aside[word] = rest.popleft()
    elif word.startswith("-G"):
        order.makes_spirv = True
        return False
    else:
        return bool(_GLSLANG_ASIDE.fullmatch(word))
    return True


def _glslang_target(order: Order, target: str) -> None:
    order.makes_spirv = True
    if re.fullmatch(r"spirv1\.[0-6]", target):
        order.flags.append(f"--target-spv=spv{target.removeprefix('spirv')}")
    else:
        order.aim_at(target, f"--target-env {target}")


def _slangc(order: Order, word: str, rest: Words) -> bool:
    count = next((n for pattern, n in _SLANG_VALUES.items() if re.fullmatch(pattern, word)), None)
    if count is not None:
        values = [rest.popleft() for _ in range(count)]
        if word == "-entry" and word in order.flags:
            order.refused.append("a second -entry")
        if word == "-stage":
            order.stage = values[0]
        if word == "-profile" and re.match(r"[vpghd]s_\d", values[0]):
            order.stage = values[0]
        order.flags += [word, *values]
        return not any(each.startswith("-") for each in values)
    if word.startswith("-D"):
        order.define(joined_value(word, rest))
    elif word.startswith("-I"):
        order.include_dirs.append(joined_value(word, rest))
    elif word == "-o":
        order.refused += ["a second -o"] * (order.output is not None)
        order.output = rest.popleft()
    elif word == "-lang":
        order.language = rest.popleft()
        return order.language in ("slang", "hlsl")
    elif word == "-target" or _SLANG_ASIDE.fullmatch(word):
        order.refused += ["a second -target"] * (word == "-target" and word in order.aside)
        order.aside[word] = rest.popleft()
    else:
        return word == "--"
    return True


def _target_by_suffix(order: Order) -> str:
    return "spirv" if (order.output or "").endswith(".spv") else ""


def _spirv_opt(order: Order, word: str, rest: Words) -> bool:
    if word == "-o":
        order.output = rest.popleft()
    elif word == "--set-spec-const-default-value":
        order.passes[0] += (f"{word}={rest.popleft()}",)
    elif re.fullmatch(r"-Os?|--(?!preserve-)[\w-]+(=[\w.]+)?", word):
        is_pass = not re.match(r"--(target-env|skip-|.*block-layout|relax-(logical|struct))", word)
        order.passes[0] += (word,) * is_pass
    else:
        return False
    return True
