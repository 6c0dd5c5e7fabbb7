// Hands an emulated thread, and the address of its argument, to a Rust function.
template <class Argument> __global__ void call(uint64_t function, uint64_t closure, Argument argument) {
#ifdef GPUCOPY_EMULATED
    struct EmulatedThread {
        const void* binding;
        uint64_t block, blocks, thread, threads;
        void (*exit)();
    } thread = {&gpucopy_binding, blockIdx.x, gridDim.x, threadIdx.x, blockDim.x, gpucopy_emulated_exit_thread};
    reinterpret_cast<void (*)(const void*, uint64_t, const void*)>(function)(&thread, closure, &argument);
#endif
}
