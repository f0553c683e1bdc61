// Sorts a window in a local array, with a table in private memory.
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<private> offsets: array<i32, 5> = array(-2, -1, 0, 1, 2);

fn sorted(given: array<f32, 5>) -> array<f32, 5> {
    var window = given;
    for (var i = 1; i < 5; i++) {
        for (var j = i; j > 0 && window[j - 1] > window[j]; j--) {
            let larger = window[j - 1];
            window[j - 1] = window[j];
            window[j] = larger;
        }
    }
    return window;
}

@compute @workgroup_size(64)
fn median(@builtin(global_invocation_id) id: vec3u) {
    let count = arrayLength(&x);
    if id.x >= count { return; } // needed
    var window: array<f32, 5>;
    for (var i = 0; i < 5; i++) { window[i] = x[clamp(i32(id.x) + offsets[i], 0, i32(count) - 1)]; }
    y[id.x] = sorted(window)[2];
}
