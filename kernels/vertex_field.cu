// Sees one member of each vertex, as a dense array of int.
#include <stdio.h>

__global__ void print_and_double(int* ys, size_t count) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= count) return;
    printf("the kernel sees %d\n", ys[i]);
    ys[i] *= 2;
}
