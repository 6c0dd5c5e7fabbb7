// CUDA's math library: the host's C library, the overloads that C++ adds, and CUDA's own functions.
#ifndef GPUCOPY_EMULATOR_MATH_CUH
#define GPUCOPY_EMULATOR_MATH_CUH

namespace gpucopy_emulator {

template <class T> struct Integral {};
template <class T> struct IsIntegral { using Double = double; };
template <> struct Integral<int> : IsIntegral<int> {};
template <> struct Integral<unsigned> : IsIntegral<unsigned> {};
template <> struct Integral<long> : IsIntegral<long> {};
template <> struct Integral<unsigned long> : IsIntegral<unsigned long> {};
template <> struct Integral<long long> : IsIntegral<long long> {};
template <> struct Integral<unsigned long long> : IsIntegral<unsigned long long> {};

// `double`, for the type of any sum of numbers. Other types have no such member.
template <class T> struct Widened : Integral<T> {};
template <> struct Widened<float> { using Double = double; };
template <> struct Widened<double> { using Double = double; };

constexpr double pi = 3.14159265358979323846;

}  // namespace gpucopy_emulator

#define GPUCOPY_UNARY(name)                                                                                          \
    inline auto name(float x) { return name##f(x); }                                                                 \
    template <class T, class D = typename gpucopy_emulator::Integral<decltype(+T())>::Double> auto name(T x) { return name(D(x)); }

#define GPUCOPY_BINARY(name)                                                                              \
    inline float name(float x, float y) { return name##f(x, y); }                                         \
    template <class A, class B, class D = typename gpucopy_emulator::Widened<decltype(A() + B())>::Double> \
    D name(A x, B y) { return name(D(x), D(y)); }

// A function that the C library lacks, from its formula in `x`.
#define GPUCOPY_FORMULA(name, formula)                    \
    inline double name(double x) { return formula; }      \
    inline float name##f(float x) { return name(double(x)); } \
    GPUCOPY_UNARY(name)

GPUCOPY_UNARY(acos) GPUCOPY_UNARY(acosh) GPUCOPY_UNARY(asin) GPUCOPY_UNARY(asinh) GPUCOPY_UNARY(atan)
GPUCOPY_UNARY(atanh) GPUCOPY_UNARY(cbrt) GPUCOPY_UNARY(ceil) GPUCOPY_UNARY(cos) GPUCOPY_UNARY(cosh)
GPUCOPY_UNARY(erf) GPUCOPY_UNARY(erfc) GPUCOPY_UNARY(exp) GPUCOPY_UNARY(exp2) GPUCOPY_UNARY(expm1)
GPUCOPY_UNARY(fabs) GPUCOPY_UNARY(floor) GPUCOPY_UNARY(ilogb) GPUCOPY_UNARY(lgamma) GPUCOPY_UNARY(llrint)
GPUCOPY_UNARY(llround) GPUCOPY_UNARY(log) GPUCOPY_UNARY(log10) GPUCOPY_UNARY(log1p) GPUCOPY_UNARY(log2)
GPUCOPY_UNARY(logb) GPUCOPY_UNARY(lrint) GPUCOPY_UNARY(lround) GPUCOPY_UNARY(nearbyint) GPUCOPY_UNARY(rint)
GPUCOPY_UNARY(round) GPUCOPY_UNARY(sin) GPUCOPY_UNARY(sinh) GPUCOPY_UNARY(sqrt) GPUCOPY_UNARY(tan)
GPUCOPY_UNARY(tanh) GPUCOPY_UNARY(tgamma) GPUCOPY_UNARY(trunc)

GPUCOPY_BINARY(atan2) GPUCOPY_BINARY(copysign) GPUCOPY_BINARY(fdim) GPUCOPY_BINARY(fmax) GPUCOPY_BINARY(fmin)
GPUCOPY_BINARY(fmod) GPUCOPY_BINARY(hypot) GPUCOPY_BINARY(nextafter) GPUCOPY_BINARY(pow) GPUCOPY_BINARY(remainder)

GPUCOPY_FORMULA(rsqrt, 1 / sqrt(x))
GPUCOPY_FORMULA(rcbrt, 1 / cbrt(x))
GPUCOPY_FORMULA(exp10, pow(10.0, x))
GPUCOPY_FORMULA(sinpi, x == trunc(x) ? 0 * x : sin(gpucopy_emulator::pi * remainder(x, 2.0)))
GPUCOPY_FORMULA(cospi, sinpi(0.5 - fabs(remainder(x, 2.0))))
GPUCOPY_FORMULA(normcdf, erfc(-x / sqrt(2.0)) / 2)

#undef GPUCOPY_FORMULA
#undef GPUCOPY_BINARY
#undef GPUCOPY_UNARY

inline float pow(float x, int n) { return powf(x, n); }
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline float frexp(float x, int* exponent) { return frexpf(x, exponent); }
inline float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
inline float scalbn(float x, int exponent) { return scalbnf(x, exponent); }
inline float modf(float x, float* whole) { return modff(x, whole); }
inline float fdividef(float x, float y) { return x / y; }

#define GPUCOPY_FOR_FLOAT(T, f)                                                              \
    inline void sincos##f(T x, T* s, T* c) { *s = sin(x), *c = cos(x); }                     \
    inline void sincospi##f(T x, T* s, T* c) { *s = sinpi(x), *c = cospi(x); }               \
    inline T rhypot##f(T x, T y) { return 1 / hypot(x, y); }                                 \
    inline T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); }                      \
    inline T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); }       \
    inline T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); }                    \
    inline T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); }            \
    inline T abs(T x) { return fabs(x); }

GPUCOPY_FOR_FLOAT(float, f)
GPUCOPY_FOR_FLOAT(double, )
#undef GPUCOPY_FOR_FLOAT

inline void sincos(float x, float* s, float* c) { sincosf(x, s, c); }

#undef isfinite
#undef isinf
#undef isnan
#undef signbit
template <class T> auto isfinite(T x) -> decltype(bool(double(x))) { return __builtin_isfinite(double(x)); }
template <class T> auto isinf(T x) -> decltype(bool(double(x))) { return __builtin_isinf(double(x)); }
template <class T> auto isnan(T x) -> decltype(bool(double(x))) { return __builtin_isnan(double(x)); }
template <class T> auto signbit(T x) -> decltype(bool(double(x))) { return __builtin_signbit(double(x)); }

inline int abs(int x) { return x < 0 ? -x : x; }
inline long abs(long x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline long labs(long x) { return abs(x); }
inline long long llabs(long long x) { return abs(x); }

// As in CUDA, a signed and an unsigned integer of one size are compared as unsigned.
#define GPUCOPY_ORDER(prefix, R, A, B)                                    \
    inline R prefix##min(A a, B b) { return (R)a < (R)b ? a : b; }        \
    inline R prefix##max(A a, B b) { return (R)a > (R)b ? a : b; }

#define GPUCOPY_ORDERS(T)                                                                   \
    GPUCOPY_ORDER(, T, T, T) GPUCOPY_ORDER(, unsigned T, unsigned T, unsigned T)            \
    GPUCOPY_ORDER(, unsigned T, T, unsigned T) GPUCOPY_ORDER(, unsigned T, unsigned T, T)

GPUCOPY_ORDERS(int)
GPUCOPY_ORDERS(long)
GPUCOPY_ORDERS(long long)
GPUCOPY_ORDER(u, unsigned, unsigned, unsigned)
GPUCOPY_ORDER(ll, long long, long long, long long)
GPUCOPY_ORDER(ull, unsigned long long, unsigned long long, unsigned long long)
#undef GPUCOPY_ORDERS
#undef GPUCOPY_ORDER

#define GPUCOPY_FLOAT_ORDER(R, A, B)                      \
    inline R min(A a, B b) { return fmin(R(a), R(b)); }   \
    inline R max(A a, B b) { return fmax(R(a), R(b)); }

GPUCOPY_FLOAT_ORDER(float, float, float)
GPUCOPY_FLOAT_ORDER(double, double, double)
GPUCOPY_FLOAT_ORDER(double, float, double)
GPUCOPY_FLOAT_ORDER(double, double, float)
#undef GPUCOPY_FLOAT_ORDER

#endif
