#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D combined;
layout(binding = 1) uniform texture2D apart;
layout(binding = 2) uniform sampler how;
layout(binding = 3, rgba16f) writeonly uniform image2D target;
layout(binding = 4) uniform samplerBuffer pairs;
layout(binding = 5, r32f) writeonly uniform imageBuffer sums;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    vec2 beyond = vec2(at) / vec2(8, 4) - 0.25;
    vec4 colour = textureLod(combined, beyond, 0) + textureLod(sampler2D(apart, how), beyond, 1);
    imageStore(target, at, colour);
    int i = 16 * at.y + at.x;
    imageStore(sums, i, vec4(dot(colour, vec4(1)) + texelFetch(pairs, i).y));
}
