// The checks that GPUCOPY_CHECK switches on. Without it they are empty, and compile to nothing.
#ifndef GPUCOPY_CHECKS_CUH
#define GPUCOPY_CHECKS_CUH

#include "gpucopy/config.cuh"
#include "gpucopy/fault.cuh"

namespace gpucopy {
namespace detail {

#if defined(GPUCOPY_CHECK) && GPUCOPY_IN_KERNEL

// The host finds the path from the elements, or where there are none, from the container.
GPUCOPY_HOST_DEVICE inline void check_index(const void* container, const void* data, size_t index, size_t size) {
    if (index >= size) fail(Fault::IndexOutOfRange, size ? data : container, index, size);
}

template <class Tag> GPUCOPY_HOST_DEVICE inline void check_variant(const void* value, Tag wanted, Tag actual) {
    if (wanted != actual) {
        fail(Fault::WrongVariant, value, static_cast<uint64_t>(wanted), static_cast<uint64_t>(actual));
    }
}

#else

GPUCOPY_HOST_DEVICE inline void check_index(const void*, const void*, size_t, size_t) {}
template <class Tag> GPUCOPY_HOST_DEVICE inline void check_variant(const void*, Tag, Tag) {}

#endif

}  // namespace detail
}  // namespace gpucopy

#endif
