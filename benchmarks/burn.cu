// A GPU program of chosen weight, for trying the gate: nvcc burn.cu -o burn && ./burn 1000
#include <cstdlib>

__global__ void stream(float *x, size_t count) {
    size_t index = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (index < count) x[index] = x[index] * 0.999f + index;
}

int main(int argc, char **argv) {
    const size_t count = size_t(1) << 28;
    float *x;
    if (argc != 2 || cudaMalloc(&x, count * sizeof *x) != cudaSuccess) return 1;
    for (int pass = atoi(argv[1]); pass > 0; pass--) stream<<<count / 256, 256>>>(x, count);
    return cudaDeviceSynchronize() != cudaSuccess;
}
