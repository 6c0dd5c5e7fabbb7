// Kernels that the tests launch through cust and cudarc. Each runs in one thread.

// Keeps the stream busy, so that work which fails to wait for it reads old data.
__device__ void dawdle() {
#ifdef __CUDA_ARCH__
    for (long long start = clock64(); clock64() - start < 50000000;) {}
#endif
}

extern "C" __global__ void advance(Buffers* buffers) {
    dawdle();
    for (size_t i = 0; i < buffers->now.size(); ++i) buffers->next[i] = buffers->now[i] + 1;
    buffers->steps += 1;
}

extern "C" __global__ void advance_copy(Buffers buffers, uint32_t by) {
    for (size_t i = 0; i < buffers.now.size(); ++i) buffers.next[i] = buffers.now[i] + by;
    buffers.steps += 1;
}

extern "C" __global__ void fill(gpucopy::Slice<uint32_t> items, uint32_t value) {
    dawdle();
    for (uint32_t& item : items) item = value;
}

extern "C" __global__ void fill_raw(uint32_t* items, uint32_t count, uint32_t value) {
    dawdle();
    for (uint32_t i = 0; i < count; ++i) items[i] = value;
}

extern "C" __global__ void extend(Buffers* buffers, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) buffers->now.push_back(i);
}

extern "C" __global__ void combine(Mixed* mixed) {
    dawdle();
    for (size_t i = 0; i < mixed->output.size(); ++i) {
        mixed->total += mixed->output[i] = mixed->input[i] + mixed->shared[i];
    }
}
