// Whether a type that the source wrote can stand for the one that Rust describes. Integers match by
// size and sign, and const is ignored at every level.
#ifndef GPUCOPY_MATCHES_CUH
#define GPUCOPY_MATCHES_CUH

#include "gpucopy/map.cuh"

namespace gpucopy {
namespace detail {

// Stands for an `opaque` raw pointer.
struct AnyPointer;

template <class T> struct Integer {
    static constexpr bool is_signed = OneOf<T, signed char, short, int, long, long long, char>::value;
    static constexpr bool is_unsigned = OneOf<T, unsigned char, unsigned short, unsigned, unsigned long,
                                              unsigned long long, char, char16_t, char32_t>::value;
};

template <class Expected, class Actual> GPUCOPY_HOST_DEVICE constexpr bool leaves_match() {
    using E = Integer<Expected>;
    using A = Integer<Actual>;
    // Bindings to C describe an enum as an integer, whose sign is the compiler's choice.
    if constexpr ((E::is_signed && A::is_signed) || (E::is_unsigned && A::is_unsigned) ||
                  ((E::is_signed || E::is_unsigned) && __is_enum(Actual))) {
        return sizeof(Expected) == sizeof(Actual);
    } else {
        return Same<Expected, Actual>::value;
    }
}

template <class E, class A> struct MatchesUnqualified { static constexpr bool value = leaves_match<E, A>(); };

template <class Expected, class Actual>
struct Matches : MatchesUnqualified<unqualified<Expected>, unqualified<Actual>> {};

template <class A> struct MatchesUnqualified<AnyPointer, A*> { static constexpr bool value = true; };
template <class E, class A> struct MatchesUnqualified<E*, A*> : Matches<E, A> {};
template <class E, class A, size_t N> struct MatchesUnqualified<E[N], A[N]> : Matches<E, A> {};
template <class E, class A> struct MatchesUnqualified<Slice<E>, Slice<A>> : Matches<E, A> {};
template <class E, class A> struct MatchesUnqualified<Vec<E>, Vec<A>> : Matches<E, A> {};
template <class E, class A> struct MatchesUnqualified<Option<E>, Option<A>> : Matches<E, A> {};
template <class E, class A> struct MatchesUnqualified<Set<E>, Set<A>> : Matches<E, A> {};

template <class EK, class EV, class AK, class AV> struct MatchesUnqualified<Map<EK, EV>, Map<AK, AV>> {
    static constexpr bool value = Matches<EK, AK>::value && Matches<EV, AV>::value;
};

}  // namespace detail
}  // namespace gpucopy

#endif
