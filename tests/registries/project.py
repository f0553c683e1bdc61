"""A small project of shaders, and what the real compilers make of it."""

import shlex
import subprocess

from tests.support import need
from workbench.toolchain.search import programs

SCALE = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "factor.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint OFFSET = 0;
layout(binding = 0) buffer V { TYPE v[]; };
TYPE scaled(TYPE x) { return max(x * TYPE(FACTOR), TYPE(0)); }
void main() {
    uint i = gl_GlobalInvocationID.x;
#ifdef TWICE
    v[i] = scaled(v[i]);
#endif
    v[i] = scaled(v[i]) + TYPE(OFFSET EMPTY);
}
"""


HLSL = """
StructuredBuffer<float> x : register(t0);
RWStructuredBuffer<float> y : register(u1);
RWStructuredBuffer<float> unused : register(u2);
[numthreads(4, 1, 1)] void twice(uint3 i : SV_DispatchThreadID) { y[i.x] = K * x[i.x]; }
[shader("fragment")] float4 paint() : SV_Target { return 1; }
"""


FILES = {
    "scale.comp": SCALE,
    "lib/factor.glsl": "#ifndef FACTOR\n#define FACTOR 2\n#endif\n#ifndef EMPTY\n#define EMPTY\n#endif\n",
    "twice.hlsl": HLSL.rpartition("[shader")[0],
    "both.slang": HLSL,
    "paint.frag": "#version 450\nvoid main() {}\n",
}


FLOATS = "-Ilib -DTYPE=float scale.comp"


def made_by(command, project):
    program, *words = shlex.split(command)
    need(programs(program), program)
    subprocess.run([programs(program)[0], *words], cwd=project, check=True, capture_output=True)
    return (project / words[words.index("-o") + 1]).read_bytes()
