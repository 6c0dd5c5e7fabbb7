// CUDA's atomics and fences. They are real ones, because two host threads can run two kernels on
// the same memory. They are templates, so that a source's own overload wins over them.
#ifndef GPUCOPY_EMULATOR_ATOMICS_CUH
#define GPUCOPY_EMULATOR_ATOMICS_CUH

namespace gpucopy_emulator {

// Each member names `T` if that family of functions takes it: those of CUDA, and the 64-bit ones
// that gpucopy adds there.
template <class T> struct Atomic {};
template <class T> struct AtomicInteger { using Integer = T; using Number = T; using Exchanged = T; using Compared = T; };
template <> struct Atomic<int> : AtomicInteger<int> {};
template <> struct Atomic<unsigned> : AtomicInteger<unsigned> { using Counter = unsigned; };
template <> struct Atomic<long> : AtomicInteger<long> {};
template <> struct Atomic<unsigned long> : AtomicInteger<unsigned long> {};
template <> struct Atomic<long long> : AtomicInteger<long long> {};
template <> struct Atomic<unsigned long long> : AtomicInteger<unsigned long long> {};
template <> struct Atomic<unsigned short> { using Compared = unsigned short; };
template <> struct Atomic<float> { using Number = float; using Exchanged = float; };
template <> struct Atomic<double> { using Number = double; };

// Replaces `*address` by `change` of it, and returns what it was.
template <class T, class Change> T update(T* address, Change change) {
    T old, changed;
    __atomic_load(address, &old, __ATOMIC_RELAXED);
    do changed = change(old);
    while (!__atomic_compare_exchange(address, &old, &changed, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
    if (changed == old) poll();
    return old;
}

}  // namespace gpucopy_emulator

#define GPUCOPY_ATOMIC_IN_SCOPE(name, Family, result)                                                  \
    template <class T> T name(T* address, typename gpucopy_emulator::Atomic<T>::Family value) {        \
        return gpucopy_emulator::update(address, [=](T old) -> T { return result; });                  \
    }

#define GPUCOPY_ATOMIC(name, Family, result)              \
    GPUCOPY_ATOMIC_IN_SCOPE(name, Family, result)         \
    GPUCOPY_ATOMIC_IN_SCOPE(name##_block, Family, result) \
    GPUCOPY_ATOMIC_IN_SCOPE(name##_system, Family, result)

GPUCOPY_ATOMIC(atomicAdd, Number, old + value)
GPUCOPY_ATOMIC(atomicSub, Integer, old - value)
GPUCOPY_ATOMIC(atomicExch, Exchanged, value)
GPUCOPY_ATOMIC(atomicMin, Integer, value < old ? value : old)
GPUCOPY_ATOMIC(atomicMax, Integer, value > old ? value : old)
GPUCOPY_ATOMIC(atomicAnd, Integer, old & value)
GPUCOPY_ATOMIC(atomicOr, Integer, old | value)
GPUCOPY_ATOMIC(atomicXor, Integer, old ^ value)
GPUCOPY_ATOMIC(atomicInc, Counter, old >= value ? 0 : old + 1)
GPUCOPY_ATOMIC(atomicDec, Counter, old == 0 || old > value ? value : old - 1)

#define GPUCOPY_ATOMIC_CAS(name)                                                                       \
    template <class T> T name(T* address, typename gpucopy_emulator::Atomic<T>::Compared expected,     \
                              typename gpucopy_emulator::Atomic<T>::Compared value) {                  \
        return gpucopy_emulator::update(address, [=](T old) { return old == expected ? value : old; }); \
    }

GPUCOPY_ATOMIC_CAS(atomicCAS)
GPUCOPY_ATOMIC_CAS(atomicCAS_block)
GPUCOPY_ATOMIC_CAS(atomicCAS_system)

#undef GPUCOPY_ATOMIC_CAS
#undef GPUCOPY_ATOMIC
#undef GPUCOPY_ATOMIC_IN_SCOPE

// A GPU's vector atomics, too, are atomic for each member and not for the whole.
inline float2 atomicAdd(float2* to, float2 v) { return {atomicAdd(&to->x, v.x), atomicAdd(&to->y, v.y)}; }
inline float4 atomicAdd(float4* to, float4 v) {
    return {atomicAdd(&to->x, v.x), atomicAdd(&to->y, v.y), atomicAdd(&to->z, v.z), atomicAdd(&to->w, v.w)};
}

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST), gpucopy_emulator::poll(); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned) { __threadfence(); }

#endif
