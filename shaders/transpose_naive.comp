// y = x.T, where x is rows by columns. size = (columns, rows).
// Neighbours read neighbouring addresses, but write a whole row apart.
#version 450
layout(local_size_x = 16, local_size_x_id = 0, local_size_y = 16, local_size_y_id = 1) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint columns; };

void main() {
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    if (row < rows && column < columns) y[column * rows + row] = x[row * columns + column];
}
