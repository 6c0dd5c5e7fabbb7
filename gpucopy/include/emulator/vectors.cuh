// CUDA's vector types, with CUDA's alignment.
#ifndef GPUCOPY_EMULATOR_VECTORS_CUH
#define GPUCOPY_EMULATOR_VECTORS_CUH

#define GPUCOPY_VECTORS_BUT_3(name, T)                                                \
    struct name##1 { T x; };                                                          \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };     \
    inline name##1 make_##name##1(T x) { return {x}; }                                \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                        \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

#define GPUCOPY_VECTORS(name, T)   \
    struct name##3 { T x, y, z; }; \
    GPUCOPY_VECTORS_BUT_3(name, T)

GPUCOPY_VECTORS(char, signed char)
GPUCOPY_VECTORS(uchar, unsigned char)
GPUCOPY_VECTORS(short, short)
GPUCOPY_VECTORS(ushort, unsigned short)
GPUCOPY_VECTORS(int, int)
GPUCOPY_VECTORS_BUT_3(uint, unsigned)
GPUCOPY_VECTORS(long, long)
GPUCOPY_VECTORS(ulong, unsigned long)
GPUCOPY_VECTORS(longlong, long long)
GPUCOPY_VECTORS(ulonglong, unsigned long long)
GPUCOPY_VECTORS(float, float)
GPUCOPY_VECTORS(double, double)

#undef GPUCOPY_VECTORS
#undef GPUCOPY_VECTORS_BUT_3

#endif
