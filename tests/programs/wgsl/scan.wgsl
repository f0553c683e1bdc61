// Prefix sums of each row in place, with the data passed through the buffer.
@group(0) @binding(0) var<storage, read_write> rows: array<u32>;

@compute @workgroup_size(64)
fn scan(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32) {
    for (var step = 1u; step < 64; step *= 2) {
        var before = 0u;
        if local >= step { before = rows[id.x - step]; }
        storageBarrier(); // needed
        rows[id.x] += before;
        storageBarrier();
    }
}
