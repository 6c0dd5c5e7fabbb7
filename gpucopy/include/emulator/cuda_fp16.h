// The basics of CUDA's 16-bit floats. Arithmetic is done in a wider type and rounded once.
#ifndef GPUCOPY_EMULATOR_CUDA_FP16_H
#define GPUCOPY_EMULATOR_CUDA_FP16_H

namespace gpucopy_emulator {
template <class T, bool = __is_class(T) || __is_union(T)> struct Scalar {};
template <class T> struct Scalar<T, false> { using type = T; };
}  // namespace gpucopy_emulator

struct __half_raw { unsigned short x; };

struct __half {
    unsigned short __x;

    __half() = default;
    constexpr __half(__half_raw raw) : __x(raw.x) {}
    template <class T, class = decltype(double(typename gpucopy_emulator::Scalar<T>::type()))>
    __half(T value) : __x(narrow(double(value))) {}

    operator __half_raw() const { return {__x}; }

    operator float() const {
        const int exponent = __x >> 10 & 31, fraction = __x & 1023;
        const float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                           : exponent     ? ldexpf(1024 + fraction, exponent - 25)
                                          : ldexpf(fraction, -24);
        return __x >> 15 ? -size : size;
    }

private:
    static unsigned short narrow(double value) {
        if (value != value) return 0x7fff;
        const int sign = signbit(value) << 15;
        const double size = fabs(value);
        if (size >= 65520) return sign | 0x7c00;
        // A fraction that rounds up to the next power of two carries into the exponent by itself.
        const int exponent = size < 0x1p-14 ? -14 : ilogb(size);
        return sign | (((exponent + 14) << 10) + int(rint(ldexp(size, 10 - exponent))));
    }
};

struct alignas(4) __half2 {
    __half x, y;
    __half2() = default;
    __half2(__half x, __half y) : x(x), y(y) {}
};

using half = __half;
using half2 = __half2;

inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __double2half(double x) { return x; }
inline __half __int2half_rn(int x) { return x; }
inline float __half2float(__half x) { return x; }
inline int __half2int_rn(__half x) { return __float2int_rn(x); }
inline int __half2int_rz(__half x) { return __float2int_rz(x); }
inline unsigned short __half_as_ushort(__half x) { return x.__x; }
inline short __half_as_short(__half x) { return x.__x; }
inline __half __ushort_as_half(unsigned short bits) { return __half_raw{bits}; }
inline __half __short_as_half(short bits) { return __ushort_as_half(bits); }

inline __half2 make_half2(__half x, __half y) { return {x, y}; }
inline __half2 __halves2half2(__half x, __half y) { return {x, y}; }
inline __half2 __half2half2(__half x) { return {x, x}; }
inline __half2 __float2half2_rn(float x) { return {x, x}; }
inline __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline __half2 __float22half2_rn(float2 v) { return {v.x, v.y}; }
inline float2 __half22float2(__half2 v) { return {v.x, v.y}; }
inline __half __low2half(__half2 v) { return v.x; }
inline __half __high2half(__half2 v) { return v.y; }
inline float __low2float(__half2 v) { return v.x; }
inline float __high2float(__half2 v) { return v.y; }

#define GPUCOPY_HALF_ARITHMETIC(op, name, name2)                                                  \
    inline __half operator op(__half a, __half b) { return double(float(a)) op double(float(b)); } \
    inline __half2 operator op(__half2 a, __half2 b) { return {a.x op b.x, a.y op b.y}; }         \
    inline __half& operator op##=(__half& a, __half b) { return a = a op b; }                     \
    inline __half2& operator op##=(__half2& a, __half2 b) { return a = a op b; }                  \
    inline __half name(__half a, __half b) { return a op b; }                                     \
    inline __half2 name2(__half2 a, __half2 b) { return a op b; }

GPUCOPY_HALF_ARITHMETIC(+, __hadd, __hadd2)
GPUCOPY_HALF_ARITHMETIC(-, __hsub, __hsub2)
GPUCOPY_HALF_ARITHMETIC(*, __hmul, __hmul2)
GPUCOPY_HALF_ARITHMETIC(/, __hdiv, __h2div)
#undef GPUCOPY_HALF_ARITHMETIC

#define GPUCOPY_HALF_COMPARISON(op, name)                                       \
    inline bool operator op(__half a, __half b) { return float(a) op float(b); } \
    inline bool name(__half a, __half b) { return a op b; }

GPUCOPY_HALF_COMPARISON(==, __heq) GPUCOPY_HALF_COMPARISON(!=, __hneu) GPUCOPY_HALF_COMPARISON(<, __hlt)
GPUCOPY_HALF_COMPARISON(<=, __hle) GPUCOPY_HALF_COMPARISON(>, __hgt) GPUCOPY_HALF_COMPARISON(>=, __hge)
#undef GPUCOPY_HALF_COMPARISON

inline bool __hne(__half a, __half b) { return a < b || a > b; }
inline bool __hisnan(__half x) { return x != x; }
inline __half operator+(__half x) { return x; }
inline __half2 operator+(__half2 v) { return v; }
inline __half operator-(__half x) { return -float(x); }
inline __half __hneg(__half x) { return -x; }
inline __half __habs(__half x) { return fabsf(x); }
inline __half __hmin(__half a, __half b) { return fminf(a, b); }
inline __half __hmax(__half a, __half b) { return fmaxf(a, b); }
inline __half __hfma(__half a, __half b, __half c) { return fma(double(float(a)), double(float(b)), double(float(c))); }
inline __half2 __hfma2(__half2 a, __half2 b, __half2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
inline __half hsqrt(__half x) { return sqrtf(x); }
inline __half hrsqrt(__half x) { return rsqrtf(x); }
inline __half hexp(__half x) { return expf(x); }
inline __half hlog(__half x) { return logf(x); }
inline __half hsin(__half x) { return sinf(x); }
inline __half hcos(__half x) { return cosf(x); }

inline __half atomicAdd(__half* to, __half value) {
    return __ushort_as_half(gpucopy_emulator::update(&to->__x, [=](unsigned short old) { return (__ushort_as_half(old) + value).__x; }));
}
inline __half2 atomicAdd(__half2* to, __half2 v) { return {atomicAdd(&to->x, v.x), atomicAdd(&to->y, v.y)}; }

#endif
