// The softmax of each row of x. One invocation for each row: size = rows.
// Neighbours read a whole row apart, and each row is read three times.
#version 450
layout(local_size_x = 64, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint columns; };

void main() {
    uint row = gl_GlobalInvocationID.x, first = row * columns, end = first + columns;
    if (row >= rows) return;
    float highest = x[first], sum = 0.0;
    for (uint i = first; i < end; i++) highest = max(highest, x[i]);
    for (uint i = first; i < end; i++) sum += exp(x[i] - highest);
    for (uint i = first; i < end; i++) y[i] = exp(x[i] - highest) / sum;
}
