// Counts in workgroup memory. WebGPU promises that this starts as zeros, but the wgpu package's
// modules do not clear it.
@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 64>;
var<workgroup> counts: array<atomic<u32>, 64>;

@compute @workgroup_size(64)
fn histogram(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) local: u32,
    @builtin(num_workgroups) groups: vec3u,
) {
    atomicStore(&counts[local], 0u); // needed
    workgroupBarrier();
    for (var i = id.x; i < arrayLength(&values); i += 64 * groups.x) {
        atomicAdd(&counts[values[i]], 1u);
    }
    workgroupBarrier();
    atomicAdd(&bins[local], atomicLoad(&counts[local]));
}
