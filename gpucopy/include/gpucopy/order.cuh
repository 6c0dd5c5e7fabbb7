// The order of map keys, which must be the one that upload sorts them by. The generated header adds
// an overload of `order` for each struct and enum in a key.
#ifndef GPUCOPY_ORDER_CUH
#define GPUCOPY_ORDER_CUH

#include "gpucopy/option.cuh"
#include "gpucopy/string.cuh"

namespace gpucopy {
namespace detail {

// An argument from this namespace makes templates find the overloads that are declared after them.
struct Keys {};

// Each `order` is negative, zero or positive. This one is for integers and `enum class`.
template <class T, class = enable_if<!__is_class(T)>, class = decltype(static_cast<long long>(T()))>
GPUCOPY_HOST_DEVICE inline int order(Keys, const T& a, const T& b) {
    return (b < a) - (a < b);
}

// IEEE 754's total order: negative numbers sort as their bits do in reverse.
template <class Bits, class Float> GPUCOPY_HOST_DEVICE inline Bits total_order(Float value) {
    constexpr Bits sign = Bits(1) << (8 * sizeof(Bits) - 1);
    Bits bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & sign ? ~bits : bits | sign;
}

GPUCOPY_HOST_DEVICE inline int order(Keys keys, float a, float b) {
    return order(keys, total_order<uint32_t>(a), total_order<uint32_t>(b));
}

GPUCOPY_HOST_DEVICE inline int order(Keys keys, double a, double b) {
    return order(keys, total_order<uint64_t>(a), total_order<uint64_t>(b));
}

GPUCOPY_HOST_DEVICE inline int order(Keys, Text a, Text b) { return compare(a, b); }

template <class T, size_t N> GPUCOPY_HOST_DEVICE inline int order(Keys keys, const T (&a)[N], const T (&b)[N]) {
    for (size_t i = 0; i < N; ++i) {
        if (int difference = order(keys, a[i], b[i])) return difference;
    }
    return 0;
}

GPUCOPY_HOST_DEVICE inline int order(Keys, const Option<Unit>& a, const Option<Unit>& b) {
    return a.has_value_ - b.has_value_;
}

template <class T> GPUCOPY_HOST_DEVICE inline int order(Keys keys, const Option<T>& a, const Option<T>& b) {
    return a.has_value_ && b.has_value_ ? order(keys, a.value_, b.value_) : a.has_value_ - b.has_value_;
}

// Orders two values by the member at `offset`, which may be private and so cannot be named.
template <class Member> GPUCOPY_HOST_DEVICE inline int order_at(size_t offset, const void* a, const void* b) {
    return order(Keys{}, *reinterpret_cast<const Member*>(static_cast<const char*>(a) + offset),
                 *reinterpret_cast<const Member*>(static_cast<const char*>(b) + offset));
}

}  // namespace detail
}  // namespace gpucopy

#endif
