// Each CHECK that fails leaves its line in the output. `zero` keeps the compiler from folding them.
#include <assert.h>
#include <cmath>
#include <cstdint>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <float.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(...) if (!(__VA_ARGS__)) out[++failures] = __LINE__

static_assert(alignof(char2) == 2 && alignof(uchar4) == 4 && alignof(short4) == 8 && alignof(int2) == 8, "");
static_assert(sizeof(float3) == 12 && alignof(float3) == 4 && alignof(float4) == 16 && alignof(double2) == 16, "");
static_assert(sizeof(__half) == 2 && alignof(__half2) == 4 && sizeof(dim3) == 12, "");
static_assert(sizeof(sqrt(1.0f)) == 4 && sizeof(pow(1.0f, 2.0f)) == 4 && sizeof(max(1.0f, 2.0)) == 8, "");

struct Base { __device__ virtual int get() const = 0; __device__ virtual ~Base() {} };
struct Derived : Base { int value = 3; __device__ int get() const override { return value; } };

__constant__ int primes[3] = {2, 3, 5};
__device__ int integer;
__device__ unsigned counter;
__device__ unsigned long long wide;
__device__ float single;
__device__ double precise;

// A source may use these names, which the host's C library has and CUDA's has not.
__device__ int strlen(const char* text) { return *text ? 1 + strlen(text + 1) : 0; }

__device__ __forceinline__ bool near(double a, double b) { return fabs(a - b) < 1e-4; }

__global__ void __launch_bounds__(32) run(int* __restrict__ out) {
    const int zero = out[0];
    const float one = zero + 1;
    int failures = 0;

    CHECK(abs(-2.5f * one) == 2.5f && abs(zero - 3) == 3 && std::abs(-0.5 * one) == 0.5);
    CHECK(min(zero - 1, 2) == -1 && min(zero - 1, 2u) == 2 && fminf(NAN, one) == 1 && max(one, 2.5f) == 2.5f);
    CHECK(near(rsqrtf(4 * one), 0.5) && near(sinpif(one / 2), 1) && near(cospif(one), -1) && near(norm3df(2 * one, 3, 6), 7));
    CHECK(near(__expf(one), M_E) && near(__sinf(one), sin(1.0)) && near(exp10f(one), 10) && __saturatef(3 * one) == 1);
    CHECK(isnan(NAN * one) && isinf(INFINITY * one) && isfinite(FLT_MAX * one) && signbit(-one));
    CHECK(__popc(0xf0 + zero) == 4 && __clz(zero) == 32 && __clzll(1 + zero) == 63 && __ffs(8 + zero) == 4);
    CHECK(__brev(1 + zero) == 1u << 31 && __byte_perm(0x03020100 + zero, 0x07060504, 0x0471) == 0x00040701);
    CHECK(__umulhi(1u << 31, 6 + zero) == 3 && __umul64hi(1ull << 63, 6 + zero) == 3 && __mul24(zero - 2, 3) == -6);
    CHECK(__funnelshift_l(1u << 31, 1, 1 + zero) == 3 && __funnelshift_r(2, 1, 1 + zero) == 0x80000001);
    CHECK(__float_as_int(one) == 0x3f800000 && __longlong_as_double((0x4000ll + zero) << 48) == 2);
    CHECK(__float2int_rn(2.5f * one) == 2 && __float2int_rd(-0.5f * one) == -1 && __float2int_rz(1e20f * one) == INT_MAX);
    CHECK(__float2uint_rn(-one) == 0 && make_float4(1, 2, 3, one).w == 1 && make_uint3(1, 2, 3).z == 3);
    CHECK(char(200 + zero) < 0 && (unsigned __int128)(1 + zero) << 100 >> 99 == 2 && warpSize == 32);

    CHECK(__half_as_ushort(__float2half(one)) == 0x3c00 && __half_as_ushort(__float2half(-65504 * one)) == 0xfbff);
    CHECK(__half_as_ushort(__float2half(65520 * one)) == 0x7c00 && __half_as_ushort(__float2half(0x1p-24f * one)) == 1);
    CHECK(__half2float(__float2half(2049 * one)) == 2048 && __half2float(__float2half(2047.5f * one)) == 2048);
    CHECK(float(__half(1.5f * one) * __half(4.0f)) == 6 && __half(one) < __half(2.0f));
    CHECK(__high2float(__hadd2(__floats2half2_rn(1, 2 * one), __float2half2_rn(3))) == 5);

    CHECK(atomicAdd(&integer, 5) == 0 && atomicSub(&integer, 7) == 5 && atomicMax(&integer, -9) == -2 && atomicMin(&integer, -4) == -2);
    CHECK(atomicAnd(&integer, 6) == -4 && atomicOr(&integer, 1) == 4 && atomicXor(&integer, 3) == 5 && atomicExch(&integer, 1) == 6);
    CHECK(atomicCAS(&integer, 0, 9) == 1 && atomicCAS(&integer, 1, 9) == 1 && atomicAdd_block(&integer, 0) == 9);
    CHECK(atomicInc(&counter, 1) == 0 && atomicInc(&counter, 1) == 1 && atomicDec(&counter, 7) == 0 && atomicDec(&counter, 7) == 7);
    CHECK(atomicAdd(&wide, 1ull << 40) == 0 && atomicMax(&wide, 1ull) == 1ull << 40);
    CHECK(atomicAdd(&single, 0.5f) == 0 && atomicExch(&single, 1.0f) == 0.5f && atomicAdd(&precise, 0.25) == 0 && atomicAdd(&precise, 0.0) == 0.25);

    Base* object = new Derived;
    int* copy = (int*)malloc(sizeof primes);
    memcpy(copy, primes, sizeof primes);
    CHECK(object->get() == 3 && copy[2] == 5 && strlen("four") == 4);
    free(copy);
    delete object;

    assert(zero == 0);
    out[0] = 1;
}
