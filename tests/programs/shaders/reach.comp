#version 450
layout(local_size_x = 1) in;
layout(constant_id = 1) const int AT = 1;
layout(binding = 0) readonly buffer X { float read[]; };
layout(binding = 1) buffer Y { float written[]; };
layout(binding = 2) buffer Z { uint counted[]; };
layout(binding = 3) uniform textureBuffer uniform_texels;
layout(binding = 4, r32f) writeonly uniform imageBuffer storage_texels;
layout(binding = 5, r32f) writeonly uniform image2D picture;

// With a large AT, it goes outside each kind of resource.
void main() {
    written[AT] = read[AT] + texelFetch(uniform_texels, AT).x;
    atomicAdd(counted[AT], 1);
    imageStore(storage_texels, AT, vec4(2));
    imageStore(picture, ivec2(AT), vec4(3));
}
