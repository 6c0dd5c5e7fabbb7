// gpucopy::Slice<T>: the device form of Box<[T]>, &[T], their kin and Scratch<T>.
#ifndef GPUCOPY_SLICE_CUH
#define GPUCOPY_SLICE_CUH

#include "gpucopy/checks.cuh"

namespace gpucopy {

// A view of elements that lie side by side. As with a pointer, a const Slice<T> can change its
// elements and a Slice<const T> cannot. `Slice<T>{data, size}` makes one.
template <class T> struct Slice {
    T* data_;
    size_t size_;

    GPUCOPY_HOST_DEVICE T* data() const { return data_; }
    GPUCOPY_HOST_DEVICE size_t size() const { return size_; }
    GPUCOPY_HOST_DEVICE bool empty() const { return size_ == 0; }
    GPUCOPY_HOST_DEVICE T* begin() const { return data_; }
    GPUCOPY_HOST_DEVICE T* end() const { return data_ + size_; }
    GPUCOPY_HOST_DEVICE T& front() const { return (*this)[0]; }
    GPUCOPY_HOST_DEVICE T& back() const { return (*this)[size_ - 1]; }

    GPUCOPY_HOST_DEVICE T& operator[](size_t index) const {
        detail::check_index(this, data_, index, size_);
        return data_[index];
    }

    // Up to `count` elements from `start` on; fewer, or none, where the slice ends first.
    GPUCOPY_HOST_DEVICE Slice slice(size_t start, size_t count = ~size_t(0)) const {
        if (start > size_) start = size_;
        return {data_ + start, count < size_ - start ? count : size_ - start};
    }

    template <class U, class = detail::enable_if<detail::Same<U, const T>::value && !detail::Same<U, T>::value>>
    GPUCOPY_HOST_DEVICE operator Slice<U>() const {
        return {data_, size_};
    }
};

// The characters of a C string, without its NUL.
GPUCOPY_HOST_DEVICE inline Slice<const char> text(const char* string) {
    size_t size = 0;
    while (string[size] != '\0') ++size;
    return {string, size};
}

}  // namespace gpucopy

#endif
