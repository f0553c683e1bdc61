"""Small shaders and processes for the tests."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import workbench as wb
from workbench.device.devices import HeldDevice
from workbench.settings import options

ROOT = Path(__file__).parent.parent

# lavapipe limits each invocation's loops, so this runs for hours only over many workgroups.
ENDLESS = """
layout(binding = 0) buffer V { uint v[]; };
void main() { for (uint i = 0; i < 60000; i++) atomicAdd(v[0], 1u); }
"""
ENDLESS_GROUPS = (60000, 60000)
OVERRUN = """
shared uint few[16];
layout(binding = 0) buffer V { uint v[]; };
void main() { few[v[1]] = 9u; barrier(); v[0] = few[v[0]]; }
"""
STRAY = """
layout(buffer_reference) buffer Word { uint word; };
layout(push_constant) uniform P { Word target; };
void main() { target.word = 1u; }
"""
CHAIN = """
#ifndef ROUNDS
#define ROUNDS 200
#endif
layout(local_size_x_id = 0) in;
layout(binding = 0) writeonly buffer Out { float result[]; };
layout(push_constant) uniform P { float half_; };
void main() {
    float x = float(gl_GlobalInvocationID.x & 7u);
    for (int i = 0; i < ROUNDS; i++) x = x * half_ + 1.0;
    result[gl_GlobalInvocationID.x] = x;
}
"""


slow = pytest.mark.skipif(not os.environ.get("CI"), reason="Slow. It runs if CI is set.")


def need(present, what):
    """In CI nothing may be missing."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Needs {what}.")


def source(body, *extensions):
    lines = [f"#extension GL_{name} : require" for name in extensions]
    return "\n".join(["#version 450", *lines, textwrap.dedent(body)])


def glsl(body, *extensions, **how):
    return wb.compile(source(body, *extensions), **how)


def chain():
    """A shader whose time follows ROUNDS and whose result is always 2, with its arguments."""
    args = {"result": np.zeros(4096, np.float32), "half_": 0.5}
    return glsl(CHAIN, name="chain").specialize(local_size=64), args


def hungry(vectors):
    """Keeps this many vec4 alive across a loop."""
    each = range(vectors)
    return (
        "layout(local_size_x_id = 0) in; layout(binding = 0) buffer A { vec4 a[]; };"
        f"void main() {{ uint g = gl_GlobalInvocationID.x; vec4 v[{vectors}];"
        + "".join(f"v[{i}] = a[g + {i * 1024}];" for i in each)
        + "for (int k = 0; k < int(a[0].x); k++) {"
        + "".join(f"v[{i}] = v[{i}] * v[{(i + 1) % vectors}] + 1.0;" for i in each)
        + "}"
        + "".join(f"a[g + {i * 1024}] = v[{i}];" for i in each)
        + "}"
    )


def with_shared(kib, local_size):
    return glsl(f"""
    layout(local_size_x = {local_size}) in; shared float s[{kib * 256}];
    layout(binding = 0) buffer V {{ uint v[]; }};
    void main() {{ s[v[gl_GlobalInvocationID.x] % {kib * 256}] = 1.0; barrier(); v[0] = uint(s[v[1] % {kib * 256}]); }}
    """)


def device():
    with HeldDevice(None, options.current()) as opened:
        return opened


def python(code, *, env=None, cwd=ROOT):
    """What a new Python prints; it must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | {key: str(value) for key, value in (env or {}).items()},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def command(*words, env=None, cwd=None):
    """Run `workbench`. Its two streams come back as one."""
    quick = {"WORKBENCH_PROFILER_MAX_TIME_S": "0.05"}
    return subprocess.run(
        [sys.executable, "-m", "workbench", *map(str, words)],
        env=os.environ | quick | {key: str(value) for key, value in (env or {}).items()},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )


XY = "layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) writeonly buffer Y { float y[]; };"
IN_PLACE = "layout(binding = 0) buffer Y { float y[]; };"


def kernel_text(declarations, body):
    """64 invocations to a workgroup, each with its index in `i`."""
    main = f"void main() {{ uint i = gl_GlobalInvocationID.x;\n{body}\n}}\n"
    return source(
        f"layout(local_size_x = 64) in;\n{declarations}\n{main}",
        "EXT_shader_explicit_arithmetic_types",
    )


def kernel(declarations, body, **how):
    return wb.compile(kernel_text(declarations, body), **how)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def statuses(sweep):
    return list(sweep.frame["status"])


def until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def after_rows(count, action):
    """A `progress` that acts once."""
    waiting = [action]
    return lambda result, _total: len(result) == count and waiting and waiting.pop()()


def for_this_device(shader):
    """A bundled shader with lavapipe's subgroups and matrices, and tiles that it compiles fast."""
    info, defines = device().info, shader.defines
    if info.is_cpu and shader.name == "matmul_pipelined":
        return shader.configure({"BM": 32, "BN": 32, "TM": 4, "TN": 4})
    if not info.is_cpu or "LANES" not in defines:
        return shader
    tiles = {"BM": 32, "BN": 32, "WM": 16, "WN": 16, "BQ": 32, "WQ": 8, "WK": 8, "BK": 16}
    if "SHAPE" in defines:
        tiles["SHAPE"] = info.matrices[0][0]
    own = {key: value for key, value in tiles.items() if f"#ifndef {key}\n" in shader.source}
    return shader.configure(own | dict.fromkeys(("LANES", "subgroup_size"), info.subgroup_size))


def advice(result, kind):
    return " ".join(wb.explain(result).frame.query("kind == @kind")["advice"])
