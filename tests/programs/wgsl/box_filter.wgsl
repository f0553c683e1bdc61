// Averages 3 by 3 texels of a storage texture, through a tile with a border.
@group(0) @binding(0) var source: texture_storage_2d<r32float, read>;
@group(0) @binding(1) var result: texture_storage_2d<r32float, write>;
var<workgroup> tile: array<array<f32, 10>, 10>;

@compute @workgroup_size(8, 8)
fn box_filter(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let size = vec2i(textureDimensions(source));
    for (var i = 8 * local.y + local.x; i < 100; i += 64) {
        let at = vec2i(8 * group.xy + vec2u(i % 10, i / 10)) - 1;
        tile[i / 10][i % 10] = textureLoad(source, clamp(at, vec2i(0), size - 1)).r;
    }
    workgroupBarrier(); // needed
    var sum = 0.0;
    for (var i = 0u; i < 9; i++) { sum += tile[local.y + i / 3][local.x + i % 3]; }
    let at = vec2i(8 * group.xy + local.xy);
    if all(at < size) { textureStore(result, at, vec4f(sum / 9)); }
}
