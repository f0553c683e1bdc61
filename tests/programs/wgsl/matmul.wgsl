// A tiled product. Each invocation keeps 2 by 2 results in a local array.
struct Sizes { m: u32, n: u32, k: u32 }
@group(0) @binding(0) var<uniform> sizes: Sizes;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> c: array<f32>;
var<workgroup> tile_a: array<array<f32, 8>, 16>;
var<workgroup> tile_b: array<array<f32, 16>, 8>;

@compute @workgroup_size(8, 8)
fn matmul(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let corner = 16 * group.xy + 2 * local.xy;
    var sums: array<array<f32, 2>, 2>;
    for (var start = 0u; start < sizes.k; start += 8) {
        for (var i = 0u; i < 2; i++) {
            var left = 0.0;
            var right = 0.0;
            if corner.y + i < sizes.m && start + local.x < sizes.k {
                left = a[(corner.y + i) * sizes.k + start + local.x];
            }
            if corner.x + i < sizes.n && start + local.y < sizes.k {
                right = b[(start + local.y) * sizes.n + corner.x + i];
            }
            tile_a[2 * local.y + i][local.x] = left;
            tile_b[local.y][2 * local.x + i] = right;
        }
        workgroupBarrier();
        for (var k = 0u; k < 8; k++) {
            for (var i = 0u; i < 4; i++) {
                sums[i / 2][i % 2] += tile_a[2 * local.y + i / 2][k] * tile_b[k][2 * local.x + i % 2];
            }
        }
        workgroupBarrier(); // needed
    }
    for (var i = 0u; i < 4; i++) {
        let at = corner + vec2u(i % 2, i / 2);
        if at.y < sizes.m && at.x < sizes.n { c[at.y * sizes.n + at.x] = sums[i / 2][i % 2]; }
    }
}
