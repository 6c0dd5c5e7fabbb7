// Copies and zeroes values as Rust would: by their bytes, with no constructor, and arrays too.
#ifndef GPUCOPY_BYTES_CUH
#define GPUCOPY_BYTES_CUH

#include "gpucopy/config.cuh"

namespace gpucopy {
namespace detail {

template <class T> GPUCOPY_HOST_DEVICE inline void copy(T& to, const identity<T>& from) {
    // An assignment knows the alignment, so it gets wide loads where memcpy may not.
    if constexpr (__is_trivially_assignable(T&, const T&)) {
        to = from;
    } else {
        memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(T));
    }
}

template <class T> GPUCOPY_HOST_DEVICE inline void zero(T& value) {
    memset(static_cast<void*>(&value), 0, sizeof(T));
}

}  // namespace detail
}  // namespace gpucopy

#endif
