"""A small library in ExecuTorch's format. Its shaders find an element from the metadata alone."""

from tests.support import write

PLACES = """
struct BufferMetadata { uvec4 sizes[2]; uvec4 dim_order[2]; uvec4 strides[2]; uvec2 ndim_numel; };
struct TextureMetadata { ivec4 sizes; ivec3 limits; ivec4 axis_map; int packed_dim; };

int nibble(int hash, int index) { return (hash >> (4 * index)) & 15; }
// A side of 16 does not fit its nibble, and adds one to the next.
ivec2 sides(int hash) {
  return nibble(hash, 6) == 0 ? ivec2(16, nibble(hash, 7) - 1) : ivec2(nibble(hash, 6), nibble(hash, 7));
}
int side_of(int hash, int dim) {
  return dim == nibble(hash, 4) ? sides(hash).x : dim == nibble(hash, 5) ? sides(hash).y : 1;
}
int step_in_block(int hash, int dim) { return dim == nibble(hash, 5) ? sides(hash).x : 1; }

int count_of(BufferMetadata m) {
  int count = 1;
  for (int d = 0; d < 8; d++) count *= int(m.sizes[d / 4][d % 4]);
  return count;
}
int count_of(TextureMetadata m) { return m.sizes.x * m.sizes.y * m.sizes.z * m.sizes.w; }

// Of the element with this row-major number: its index, in w.
ivec4 place_of(BufferMetadata m, int hash, int number) {
  int block = 0, within = 0;
  for (int d = 0; d < 8; d++) {
    int size = int(m.sizes[d / 4][d % 4]), at = number % size;
    number /= size;
    block += at / side_of(hash, d) * int(m.strides[d / 4][d % 4]);
    within += at % side_of(hash, d) * step_in_block(hash, d);
  }
  return ivec4(0, 0, 0, block * sides(hash).x * sides(hash).y + within);
}
// Its texel, and in w its index within that.
ivec4 place_of(TextureMetadata m, int hash, int number) {
  ivec4 place = ivec4(0);
  for (int d = 0; d < 3; d++) {
    int at = number % m.sizes[d];
    number /= m.sizes[d];
    place[nibble(hash, d)] = at / side_of(hash, d);
    place.w += at % side_of(hash, d) * step_in_block(hash, d);
  }
  int along = m.axis_map.w;
  place[m.axis_map[along]] += number * (m.limits[along] / m.sizes.w);
  return place;
}
"""

_HEAD = """#version 450
${define_required_extensions("buffer", DTYPE)}
#define PRECISION ${PRECISION}
#include "places.glslh"
$META = "BufferMetadata" if STORAGE == "buffer" else "TextureMetadata"
$AT = ".xy" if STORAGE == "texture2d" else ".xyz"
layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
"""

# Each element of a tensor goes to a plain array. With BYTES, a word holds four of them.
UNPACK = (
    _HEAD
    + """
${layout_declare_buffer(B, "w", "plain", DTYPE)}
${layout_declare_tensor(B, "r", "t_in", DTYPE, STORAGE)}
${layout_declare_ubo(B, META, "inp")}
${layout_declare_spec_const(C, "int", "in_layout", "0")}
void main() {
  int number = int(gl_GlobalInvocationID.x);
  if (number >= count_of(inp)) return;
  ivec4 place = place_of(inp, in_layout, number);
  int index = place.w / ${4 if BYTES else 1};
  $FETCH = "t_in[index]" if STORAGE == "buffer" else f"texelFetch(t_in, place{AT}, 0)[index]"
  $if BYTES:
    plain[number] = bitfieldExtract(${FETCH}, 8 * (place.w % 4), 8);
  $else:
    plain[number] = ${buffer_scalar_type(DTYPE)}(${FETCH});
}
"""
)

# Every stored element, the padding too, is raised by STEP.
RAISE = (
    _HEAD
    + """
${layout_declare_tensor(B, "w", "t_out", DTYPE, STORAGE)}
${layout_declare_tensor(B, "r", "t_in", DTYPE, STORAGE)}
${layout_declare_spec_const(C, "int", "FACTOR", "1")}
$if STORAGE == "buffer":
  ${layout_declare_ubo(B, META, "outp")}
  void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < outp.ndim_numel.y) t_out[i] = t_in[i] + ${buffer_scalar_type(DTYPE)}(${STEP} * FACTOR);
  }
$else:
  layout(push_constant) uniform Block { ivec4 out_limits; };
  void main() {
    ivec3 at = ivec3(gl_GlobalInvocationID);
    if (any(greaterThanEqual(at, out_limits.xyz))) return;
    imageStore(t_out, at${AT}, texelFetch(t_in, at${AT}, 0) + ${STEP} * FACTOR);
  }
"""
)

YAML = """
unpack:
  parameter_names_with_default_values: {DTYPE: float, STORAGE: buffer, BYTES: false}
  shader_variants:
    - NAME: unpack
    - {NAME: unpack_bytes, DTYPE: int32, BYTES: true}
raise:
  parameter_names_with_default_values: {STEP: 1, STORAGE: texture3d, PACKING: C_packed}
  generate_variant_forall:
    DTYPE: [{VALUE: float}, {VALUE: half}]
  shader_variants:
    - NAME: raise
"""


def write_library(folder):
    return write(
        folder,
        {"places.glslh": PLACES, "unpack.glsl": UNPACK, "raise.glsl": RAISE, "all.yaml": YAML},
    )
