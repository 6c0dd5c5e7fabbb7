// What the allocator needs from the machine: atomics, and the threads of a warp acting as one.
// On the emulator each thread acts alone, unless a test defines GPUCOPY_EMULATED_TEAMS.
#ifndef GPUCOPY_HEAP_WARP_CUH
#define GPUCOPY_HEAP_WARP_CUH

#include "gpucopy/config.cuh"

#if GPUCOPY_IN_KERNEL

namespace gpucopy {
namespace detail {
namespace warp {

using Word = unsigned long long;

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
__device__ inline void pause() { __nanosleep(64); }
#elif defined(GPUCOPY_EMULATED) && defined(GPUCOPY_EMULATED_TEAMS)
inline void pause() { gpucopy_emulator::wait(gpucopy_emulator::Wait::Turn, gpucopy_emulator::here()); }
#else
GPUCOPY_DEVICE inline void pause() {}
#endif

// L1 is not coherent, so what other threads write is read and written as volatile.
template <class T> GPUCOPY_DEVICE T load(const T* at) { return *static_cast<const volatile T*>(at); }
template <class T> GPUCOPY_DEVICE void store(T* at, identity<T> value) { *static_cast<volatile T*>(at) = value; }

#if (defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700) || (defined(GPUCOPY_EMULATED) && defined(GPUCOPY_EMULATED_TEAMS))

__device__ inline unsigned lanes_below() {
#ifdef __CUDA_ARCH__
    unsigned lanes;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
    return lanes;
#else
    return (1u << gpucopy_emulator::state.lane) - 1;
#endif
}

// Some threads of one warp. All of them must call each function but `rank` and `size` together.
//
// A team that has split must never meet again as a whole. With CUDA 13.0 on Hopper, lanes that waited
// for the whole in an out-of-line function, while a part of it shuffled, went on with wrong registers.
struct Team {
    unsigned lanes;

    // The threads that are here now with the same key. Any outcome is correct; larger is faster.
    __device__ static Team gather(unsigned key) { return Team{__activemask()}.split(key); }
    __device__ Team split(unsigned key) const { return {__match_any_sync(lanes, key)}; }

    __device__ unsigned size() const { return __popc(lanes); }
    __device__ unsigned rank() const { return __popc(lanes & lanes_below()); }

    __device__ Word from_first(Word value) const { return __shfl_sync(lanes, value, __ffs(lanes) - 1); }
    // The value of the rank below; for the first, its own.
    __device__ unsigned from_previous(unsigned value) const {
        unsigned below = lanes & lanes_below();
        return __shfl_sync(lanes, value, below ? 31 - __clz(below) : __ffs(lanes) - 1);
    }
    __device__ unsigned from_last(unsigned value) const { return __shfl_sync(lanes, value, 31 - __clz(lanes)); }
    __device__ bool all(bool holds) const { return __all_sync(lanes, holds); }
    // Orders the members' earlier memory accesses before their later ones.
    __device__ void sync() const { __syncwarp(lanes); }
};

#else

struct Team {
    GPUCOPY_DEVICE static Team gather(unsigned) { return {}; }
    GPUCOPY_DEVICE Team split(unsigned) const { return {}; }
    GPUCOPY_DEVICE unsigned size() const { return 1; }
    GPUCOPY_DEVICE unsigned rank() const { return 0; }
    GPUCOPY_DEVICE Word from_first(Word value) const { return value; }
    GPUCOPY_DEVICE unsigned from_previous(unsigned value) const { return value; }
    GPUCOPY_DEVICE unsigned from_last(unsigned value) const { return value; }
    GPUCOPY_DEVICE bool all(bool holds) const { return holds; }
    GPUCOPY_DEVICE void sync() const {}
};

#endif

#ifdef __CUDA_ARCH__

#if __CUDA_ARCH__ >= 700
// `__threadfence` is sequentially consistent, which costs more and is not needed.
__device__ inline void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
#else
__device__ inline void fence() { __threadfence(); }
#endif
__device__ inline Word add(Word* at, Word amount) { return ::atomicAdd(at, amount); }
__device__ inline Word exchange(Word* at, Word value) { return ::atomicExch(at, value); }
__device__ inline Word compare_exchange(Word* at, Word old, Word value) { return ::atomicCAS(at, old, value); }
__device__ inline unsigned set_bits(unsigned* at, unsigned bits) { return ::atomicOr(at, bits); }
__device__ inline unsigned highest_bit(Word value) { return 63 - __clzll(static_cast<long long>(value)); }

// `memset` would store a byte at a time.
__device__ inline void zero(char* block, Word bytes) {
    for (Word i = 0; i < bytes / 16; ++i) reinterpret_cast<uint4*>(block)[i] = uint4{0, 0, 0, 0};
}

#else

// With emulated teams, the pauses let other warps in between the steps of an operation.
inline void fence() { pause(), __atomic_thread_fence(__ATOMIC_ACQ_REL); }
inline Word add(Word* at, Word amount) { return pause(), __atomic_fetch_add(at, amount, __ATOMIC_ACQ_REL); }
inline Word exchange(Word* at, Word value) { return pause(), __atomic_exchange_n(at, value, __ATOMIC_ACQ_REL); }
inline Word compare_exchange(Word* at, Word old, Word value) { return __sync_val_compare_and_swap(at, old, value); }
inline unsigned set_bits(unsigned* at, unsigned bits) { return __atomic_fetch_or(at, bits, __ATOMIC_ACQ_REL); }
inline unsigned highest_bit(Word value) { return unsigned(63 - __builtin_clzll(value)); }
inline void zero(char* block, Word bytes) { memset(block, 0, bytes); }

#endif

}  // namespace warp
}  // namespace detail
}  // namespace gpucopy

#endif
#endif
