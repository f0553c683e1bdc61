// A tree of structs, with a helper that takes a pointer.
struct Best { value: f32, place: u32 }
const WIDTH = 100u;
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> places: array<u32>;
var<workgroup> bests: array<Best, 32>;

fn improve(best: ptr<function, Best>, other: Best) {
    if other.value <= (*best).value { return; }
    *best = other;
}

@compute @workgroup_size(32)
fn argmax(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    var best = Best(-1e30, 0);
    for (var i = local; i < WIDTH; i += 32) { improve(&best, Best(x[group.x * WIDTH + i], i)); }
    bests[local] = best;
    for (var half = 16u; half > 0; half /= 2) {
        workgroupBarrier(); // needed
        if local < half {
            improve(&best, bests[local + half]);
            bests[local] = best;
        }
    }
    let winner = workgroupUniformLoad(&bests[0]);
    if local == 31 { places[group.x] = winner.place; }
}
