// Lists the places of the positive values. Each workgroup reserves its room with one atomic.
struct List { count: atomic<u32>, places: array<u32> }
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> list: List;
var<workgroup> count: atomic<u32>;
var<workgroup> start: u32;

@compute @workgroup_size(64)
fn compact(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32) {
    if local == 0 { atomicStore(&count, 0u); }
    workgroupBarrier();
    let is_kept = id.x < arrayLength(&x) && x[id.x] > 0;
    var rank = 0u;
    if is_kept { rank = atomicAdd(&count, 1u); }
    workgroupBarrier();
    if local == 0 { start = atomicAdd(&list.count, atomicLoad(&count)); }
    workgroupBarrier(); // needed
    if is_kept { list.places[start + rank] = id.x; }
}
