"""Blurs a texture and sums its rows with wgpu over Vulkan, and prints the total."""

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

CODE = """
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var smoothly: sampler;
@group(0) @binding(2) var<storage, read_write> blurred: array<f32>;
@group(1) @binding(0) var<storage, read_write> sums: array<f32>;

@compute @workgroup_size(8, 8)
fn blur(@builtin(global_invocation_id) id: vec3u) {
    blurred[32 * id.y + id.x] = textureSampleLevel(picture, smoothly, vec2f(id.xy) / 32, 0).g;
}

@compute @workgroup_size(64)
fn sum_rows(@builtin(global_invocation_id) id: vec3u) {
    // Half of the invocations are past the ends of both buffers, which WebGPU allows.
    var sum = 0.0;
    for (var x = 0u; x < 32; x++) { sum += blurred[32 * id.x + x]; }
    if id.x < arrayLength(&sums) { sums[id.x] = sum; }
}
"""

set_instance_extras(backends=["Vulkan"])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
module = device.create_shader_module(code=CODE)
blur, sum_rows = (
    device.create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": name})
    for name in ("blur", "sum_rows")
)
picture = device.create_texture(
    size=(32, 32, 1), format="rgba8unorm", usage="TEXTURE_BINDING|COPY_DST"
)
texels = np.random.default_rng(3).integers(0, 256, (32, 32, 4), np.uint8)
device.queue.write_texture({"texture": picture}, texels, {"bytes_per_row": 128}, (32, 32, 1))
blurred, sums = (device.create_buffer(size=n, usage="STORAGE|COPY_SRC") for n in (4096, 128))
sampler = device.create_sampler(mag_filter="linear", min_filter="linear")


def group(pipeline, index, resources):
    entries = [{"binding": binding, "resource": each} for binding, each in resources.items()]
    return device.create_bind_group(layout=pipeline.get_bind_group_layout(index), entries=entries)


encoder = device.create_command_encoder()
work = encoder.begin_compute_pass()
work.set_pipeline(blur)
work.set_bind_group(
    0, group(blur, 0, {0: picture.create_view(), 1: sampler, 2: {"buffer": blurred}})
)
work.dispatch_workgroups(4, 4)
work.set_pipeline(sum_rows)
work.set_bind_group(0, group(sum_rows, 0, {2: {"buffer": blurred}}))
work.set_bind_group(1, group(sum_rows, 1, {0: {"buffer": sums}}))
work.dispatch_workgroups(1)
work.end()
device.queue.submit([encoder.finish()])
print(np.frombuffer(device.queue.read_buffer(sums), np.float32).sum())
