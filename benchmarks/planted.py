"""Shaders with one planted fault each, beside their mended twins, and two with none."""

from typing import Any, NamedTuple

import numpy as np

import workbench as wb

_HEAD = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) writeonly buffer Target { float target[]; };
layout(binding = 2) buffer Bins { uint bins[]; };
layout(binding = 3) readonly buffer Links { uint links[]; };
layout(push_constant) uniform Sizes { uint n; uint side; uint five; };
#define ID gl_GlobalInvocationID.x
#define LANE gl_LocalInvocationID.x
"""
_USUAL_SIZE = "layout(local_size_x = 256) in;"
_OR = " <> "


class Planted(NamedTuple):
    """A shader in which a line `SLOW <> MENDED` has both forms. The first such line is at fault."""

    kind: str | None
    text: str
    items_each: int = 1
    """The floats of `source` for each invocation."""
    fewer: tuple[int, int] = (1, 1)
    """How many times fewer invocations than `n` the slow form and the mended one start."""

    @property
    def line(self) -> int | None:
        return next((at for at, each in enumerate(self._lines(), 1) if _OR in each), None)

    def shader(self, *, mended: bool = False) -> wb.Shader:
        return wb.compile("\n".join(each.split(_OR)[-mended] for each in self._lines()))

    def launch(self, side: int, *, mended: bool = False) -> tuple[dict[str, Any], int]:
        """The arguments and the size, for `side` times `side` items."""
        n, random = side * side, np.random.default_rng(1)
        args = {
            "source": random.random(n * self.items_each, np.float32),
            "target": np.zeros(n, np.float32),
            "bins": np.zeros(4096, np.uint32),
            "links": random.permutation(n).astype(np.uint32),
        }
        return args | {"n": n, "side": side, "five": 5}, max(n // self.fewer[mended], 1)

    def _lines(self) -> list[str]:
        size = "" if "local_size_x" in self.text else _USUAL_SIZE
        return (_HEAD + size + self.text).splitlines()


PLANTED = {
    "column_stores": Planted(
        "uncoalesced",
        """
void main() {
    float value = source[ID];
    target[ID % 64 * (n / 64) + ID / 64] = value; <> target[ID] = value;
}""",
    ),
    "own_row": Planted(
        "uncoalesced",
        """
void main() {
    float most = 0.0;
    for (uint k = 0; k < five * 4 + 4; k++)
        most = max(most, source[ID * 24 + k]); <> most = max(most, source[k * n + ID]);
    target[ID] = most;
}""",
        items_each=24,
    ),
    "linked_list": Planted(
        "latency",
        """
void main() {
    uint at = ID;
    for (uint k = 0; k < five * 100; k++)
        at = links[at]; <> at = links[at & 1023] + k;
    target[ID] = float(at);
}""",
        fewer=(32, 32),
    ),
    "tile_columns": Planted(
        "bank_conflicts",
        """
shared float tile[32][32];
void main() {
    for (uint k = LANE; k < 1024; k += 256) tile[k / 32][k % 32] = source[k];
    barrier();
    float sum = 0.0;
    for (uint k = 0; k < five * 6; k++)
        sum += tile[LANE % 32][k]; <> sum += tile[k][LANE % 32];
    target[ID] = sum;
}""",
    ),
    "even_words": Planted(
        "bank_conflicts",
        """
shared float tile[4096];
void main() {
    float sum = source[ID];
    for (uint k = 0; k < five * 3; k++)
        tile[LANE * 16 + k] = sum + k; <> tile[k * 256 + LANE] = sum + k;
    barrier();
    target[ID] = tile[LANE ^ five];
}""",
    ),
    "few_bins": Planted(
        "atomics",
        """
void main() {
    float value = source[ID];
    atomicMax(bins[links[ID] & 3], uint(value * 99)); <> atomicMax(bins[ID & 4095], links[ID]);
    target[ID] = value;
}""",
    ),
    "shared_bins": Planted(
        "atomics",
        """
shared uint counts[256];
void main() {
    counts[LANE] = 0;
    barrier();
    uint bits = links[ID];
    for (uint k = 0; k < five * 4; k++)
        atomicAdd(counts[bits >> k & 1], k); <> atomicAdd(counts[LANE], k + (bits >> k & 1));
    barrier();
    target[ID] = counts[LANE];
}""",
    ),
    "powers": Planted(
        "arithmetic",
        """
void main() {
    float x = source[ID], sum = 0.0;
    for (uint k = 0; k < five * 20; k++) {
        x = x * 0.5 + 0.25;
        sum += pow(x, sum * 0.01 + 1.5); <> sum += x * (sum * 0.01 + 1.5);
    }
    target[ID] = sum;
}""",
    ),
    "index_division": Planted(
        "arithmetic",
        """
void main() {
    float sum = 0.0;
    uint at = links[ID];
    for (uint k = 0; k < 48; k++) {
        at = at * 3 + at / (five + 2) + at % five; <> at = at * 3 + at / 7 + at % 5;
        if (at == n) break;
    }
    target[ID] = source[at & 255];
}""",
    ),
    "own_histogram": Planted(
        "scratch",
        """
void main() {
    float own[48];
    for (uint k = 0; k < 48; k++) own[k] = 0.0;
    uint bits = links[ID];
    for (uint k = 0; k < 48; k++)
        own[(bits + k * five) % 48] += float(bits >> k % 8); <> own[k] += float(bits >> k % 8);
    float sum = 0.0;
    for (uint k = 0; k < 48; k++) sum = sum * 0.9 + own[k];
    target[ID] = sum;
}""",
    ),
    "odd_and_even": Planted(
        "divergence",
        """
void main() {
    float x = source[ID];
    if (LANE % 2 == 0) { <> if (LANE / 128 == 0) {
        for (uint k = 0; k < five * 80; k++) x = x * x * 0.25 + 0.5;
    } else {
        for (uint k = 0; k < five * 80; k++) x = (x + 0.125) * x * 0.5;
    }
    target[ID] = x;
}""",
    ),
    "one_long_lane": Planted(
        "divergence",
        """
void main() {
    float x = source[ID];
    uint by_lane = ID % 8, by_subgroup = gl_WorkGroupID.x % 8;
    for (uint k = 0; k < five << by_lane; k++) <> for (uint k = 0; k < five << by_subgroup; k++)
        x = x * x * 0.25 + 0.5;
    target[ID] = x;
}""",
    ),
    "needless_barriers": Planted(
        "barriers",
        """
layout(local_size_x = 1024) in;
void main() {
    float x = source[ID];
    for (uint k = 0; k < five * 20; k++) {
        x = x * 0.5 + 0.25;
        barrier(); <> ;
    }
    target[ID] = x;
}""",
    ),
    "oversized_tile": Planted(
        "occupancy",
        """
layout(local_size_x = 64) in;
shared float tile[8000]; <> shared float tile[64];
void main() {
    float x = source[ID];
    tile[LANE * five % 64] = x;
    barrier();
    target[ID] = x + tile[(LANE + five) % 64];
}""",
    ),
    "tiny_workgroups": Planted(
        "launch",
        """
layout(local_size_x = 8) in; <> layout(local_size_x = 256) in;
void main() { target[ID] = 2.0 * source[ID]; }""",
    ),
    "few_workgroups": Planted(
        "launch",
        """
layout(local_size_x = 256) in; <> layout(local_size_x = 256) in;
void main() {
    for (uint at = ID; at < n; at += gl_NumWorkGroups.x * 256) target[at] = sqrt(source[at]);
}""",
        fewer=(2048, 8),
    ),
    "streaming": Planted(
        None,
        """
void main() {
    float sum = 0.0;
    for (uint k = 0; k < 24; k++) sum += source[k * n + ID];
    target[ID] = sum;
}""",
        items_each=24,
    ),
    "multiplying": Planted(
        None,
        """
void main() {
    vec4 a = source[LANE * 4] + vec4(0, 1, 2, 3), b = a + 4.0;
    for (uint k = 0; k < five * 8; k++) {
        a = a * 0.5 + b; b = b * 0.25 + a; a = a * 0.125 + b; b = b * -0.5 + a;
    }
    target[ID] = dot(a, b);
}""",
    ),
}
