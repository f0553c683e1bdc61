// CUDA twins of transpose_naive, transpose_tiled and matmul_tiled, for Nsight Compute to count.
// Shared memory is volatile, so that the compiler keeps each access as the source has it.
#include <cstdlib>

__global__ void transpose_naive(const float *x, float *y, unsigned rows, unsigned columns) {
    unsigned column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
    if (row < rows && column < columns) y[column * rows + row] = x[row * columns + column];
}

template <int PADDING>
__global__ void transpose_tiled(const float *x, float *y, unsigned rows, unsigned columns) {
    volatile __shared__ float tile[32][32 + PADDING];
    unsigned left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (unsigned i = 0; i < 32; i += 4) {
        unsigned row = min(top + threadIdx.y + i, rows - 1);
        unsigned column = min(left + threadIdx.x, columns - 1);
        tile[threadIdx.y + i][threadIdx.x] = x[row * columns + column];
    }
    __syncthreads();
    for (unsigned i = 0; i < 32; i += 4) {
        unsigned column = left + threadIdx.y + i, row = top + threadIdx.x;
        if (row < rows && column < columns)
            y[column * rows + row] = tile[threadIdx.x][threadIdx.y + i];
    }
}

__global__ void matmul_tiled(const float *a, const float *b, float *c, unsigned n) {
    volatile __shared__ float tile_a[16][16], tile_b[16][16];
    unsigned x = threadIdx.x, y = threadIdx.y;
    unsigned column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
    float sum = 0;
    for (unsigned start = 0; start < n; start += 16) {
        tile_a[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        tile_b[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (unsigned i = 0; i < 16; i++) sum += tile_a[y][i] * tile_b[i][x];
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = sum;
}

int main(int, char **words) {
    unsigned n = atoi(words[1]), by_16 = (n + 15) / 16, by_32 = (n + 31) / 32;
    float *matrices[3];
    for (float *&each : matrices) cudaMalloc(&each, sizeof(float) * n * n);
    auto [a, b, c] = matrices;
    transpose_naive<<<dim3(by_16, by_16), dim3(16, 16)>>>(a, c, n, n);
    transpose_tiled<1><<<dim3(by_32, by_32), dim3(32, 4)>>>(a, c, n, n);
    transpose_tiled<0><<<dim3(by_32, by_32), dim3(32, 4)>>>(a, c, n, n);
    matmul_tiled<<<dim3(by_16, by_16), dim3(16, 16)>>>(a, b, c, n);
    return cudaDeviceSynchronize();
}
