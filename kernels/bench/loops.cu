// The benchmark's kernels for small values and for overlap.

__global__ void bump(Xt* x) {
    x->v += 1;
    x->y[0] += 1;
}

__global__ void step(const float* current, float* next, float* energy) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    next[i] = current[i] + 1;
    if (i == 0) *energy += next[i];
}

__device__ static uint64_t now() {
    uint64_t nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

// Adds one to each value, and takes the given time over it.
__global__ void work(gpucopy::Slice<float> values, uint64_t nanoseconds) {
    uint64_t start = now();
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < values.size(); i += gridDim.x * blockDim.x) values[i] += 1;
    while (now() - start < nanoseconds) {
    }
}
