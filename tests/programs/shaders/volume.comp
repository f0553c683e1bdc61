#version 450
layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;
layout(binding = 0, rgba32f) writeonly uniform image3D volume;

void main() {
    ivec3 at = ivec3(gl_GlobalInvocationID), size = imageSize(volume);
    if (at.z < size.z) imageStore(volume, at, vec4(at, size.z));
}
