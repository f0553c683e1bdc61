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

__global__ void read_all(const float4 *source, float *result) {
    float4 read = source[blockIdx.x * 256 + threadIdx.x];
    if (read.x + read.y + read.z + read.w < 0) *result = 1;
}

static float *zeros(size_t bytes) {
    float *made;
    cudaMalloc(&made, bytes);
    cudaMemset(made, 0, bytes);
    return made;
}

// Runs one twin on square matrices, and waits for it. All calls must have the same n.
extern "C" int run_twin(int which, unsigned n) {
    size_t bytes = sizeof(float) * n * n;
    static float *a = zeros(bytes), *b = zeros(bytes), *c = zeros(bytes);
    dim3 by_16((n + 15) / 16, (n + 15) / 16), by_32((n + 31) / 32, (n + 31) / 32);
    if (which == 0) transpose_naive<<<by_16, dim3(16, 16)>>>(a, c, n, n);
    if (which == 1) transpose_tiled<1><<<by_32, dim3(32, 4)>>>(a, c, n, n);
    if (which == 2) transpose_tiled<0><<<by_32, dim3(32, 4)>>>(a, c, n, n);
    if (which == 3) matmul_tiled<<<by_16, dim3(16, 16)>>>(a, b, c, n);
    return cudaDeviceSynchronize();
}

// Empties the caches by reading, as mode="cold" does for the counters.
extern "C" int evict() {
    const size_t bytes = 256 << 20;
    static float *source = zeros(bytes);
    read_all<<<bytes / sizeof(float4) / 256, 256>>>((float4 *)source, source);
    return cudaDeviceSynchronize();
}

int main(int, char **words) {
    int status = 0;
    for (int which = 0; which < 4; which++) status |= run_twin(which, atoi(words[1]));
    return status;
}
