// gpucopy::Vec<T>: the device form of Vec<T>, VecDeque<T> and String.
#ifndef GPUCOPY_VEC_CUH
#define GPUCOPY_VEC_CUH

#include "gpucopy/atomics.cuh"
#include "gpucopy/bytes.cuh"
#include "gpucopy/heap.cuh"
#include "gpucopy/slice.cuh"

namespace gpucopy {

// An array that a kernel can grow from its heap. It is trivial: `Vec<T> v{}` is empty, `Vec<T> v` is
// unset, a copy shares the buffer, and nothing is freed until `release`. Elements are copied as
// bytes and never destroyed. Only the atomic methods are for several threads at once.
template <class T> struct Vec {
    T* data_;
    size_t size_;
    size_t capacity_;

    GPUCOPY_HOST_DEVICE size_t size() const { return size_; }
    GPUCOPY_HOST_DEVICE size_t capacity() const { return capacity_; }
    GPUCOPY_HOST_DEVICE bool empty() const { return size_ == 0; }

    GPUCOPY_HOST_DEVICE T* data() { return data_; }
    GPUCOPY_HOST_DEVICE T* begin() { return data_; }
    GPUCOPY_HOST_DEVICE T* end() { return data_ + size_; }
    GPUCOPY_HOST_DEVICE T& front() { return (*this)[0]; }
    GPUCOPY_HOST_DEVICE T& back() { return (*this)[size_ - 1]; }
    GPUCOPY_HOST_DEVICE T& operator[](size_t index) {
        detail::check_index(this, data_, index, size_);
        return data_[index];
    }

    GPUCOPY_HOST_DEVICE const T* data() const { return data_; }
    GPUCOPY_HOST_DEVICE const T* begin() const { return data_; }
    GPUCOPY_HOST_DEVICE const T* end() const { return data_ + size_; }
    GPUCOPY_HOST_DEVICE const T& front() const { return (*this)[0]; }
    GPUCOPY_HOST_DEVICE const T& back() const { return (*this)[size_ - 1]; }
    GPUCOPY_HOST_DEVICE const T& operator[](size_t index) const {
        detail::check_index(this, data_, index, size_);
        return data_[index];
    }

    // Up to `count` elements from `start` on. Growth ends the life of the view.
    GPUCOPY_HOST_DEVICE Slice<T> slice(size_t start = 0, size_t count = ~size_t(0)) {
        return Slice<T>{data_, size_}.slice(start, count);
    }
    GPUCOPY_HOST_DEVICE Slice<const T> slice(size_t start = 0, size_t count = ~size_t(0)) const {
        return Slice<const T>{data_, size_}.slice(start, count);
    }

    template <class U, class = detail::enable_if<detail::OneOf<U, T, const T>::value>>
    GPUCOPY_HOST_DEVICE operator Slice<U>() {
        return {data_, size_};
    }
    template <class U, class = detail::enable_if<detail::Same<U, const T>::value>>
    GPUCOPY_HOST_DEVICE operator Slice<U>() const {
        return {data_, size_};
    }

    GPUCOPY_HOST_DEVICE void clear() { size_ = 0; }

    GPUCOPY_HOST_DEVICE void pop_back() {
        detail::check_index(this, data_, 0, size_);
        --size_;
    }

    // Makes room for `capacity` elements in all.
    GPUCOPY_DEVICE void reserve(size_t capacity) {
        if (capacity > capacity_) gpucopy::free(move_to(capacity));
    }

    GPUCOPY_DEVICE void push_back(const T& value) { append(&value, 1); }

    GPUCOPY_DEVICE void append(const T* values, size_t count) {
        T* old = make_room(size_ + count);
        T* added = end();
        for (size_t i = 0; i < count; ++i) detail::copy(added[i], values[i]);
        size_ += count;
        if (old) gpucopy::free(old);
    }

    GPUCOPY_DEVICE void append(Slice<const T> values) { append(values.data(), values.size()); }

    template <class C, class = detail::enable_if<detail::Same<C, char>::value && detail::Same<C, T>::value>>
    GPUCOPY_DEVICE void append(const C* string) {
        append(text(string));
    }

    // New elements are zero.
    GPUCOPY_DEVICE void resize(size_t size) {
        // A fresh buffer is zeroed, but spare capacity may hold old elements.
        if (size > capacity_) {
            gpucopy::free(make_room(size));
        } else {
            for (size_t i = size_; i < size; ++i) detail::zero(data_[i]);
        }
        size_ = size;
    }

    GPUCOPY_DEVICE void resize(size_t size, const T& value) {
        T* old = make_room(size);
        for (size_t i = size_; i < size; ++i) detail::copy(data_[i], value);
        size_ = size;
        if (old) gpucopy::free(old);
    }

    // Frees the buffer, but nothing that its elements point to, and leaves the vector empty.
    GPUCOPY_DEVICE void release() {
        gpucopy::free(data_);
        *this = Vec{};
    }

    // Appends within the capacity, while other threads do the same, and returns the element's
    // index. A full vector fails the launch.
    GPUCOPY_DEVICE size_t atomic_push_back(const T& value) {
        size_t index = detail::claim_below(&size_, capacity_);
        if (index >= capacity_) detail::fail(Fault::CapacityExceeded, data_, index, capacity_);
        detail::copy(data_[index], value);
        return index;
    }

    // The same, but a full vector gives false.
    GPUCOPY_DEVICE bool try_atomic_push_back(const T& value) {
        size_t index = detail::claim_below(&size_, capacity_);
        if (index >= capacity_) return false;
        detail::copy(data_[index], value);
        return true;
    }

private:
    // Both return the old buffer, if it was left, for the caller to free: an argument may lie in it.
    GPUCOPY_DEVICE T* make_room(size_t size) {
        if (size <= capacity_) return nullptr;
        size_t doubled = capacity_ < 2 ? 4 : 2 * capacity_;
        return move_to(size > doubled ? size : doubled);
    }

    GPUCOPY_DEVICE T* move_to(size_t capacity) {
        // A full heap ends the thread here, while the vector is still whole.
        T* fresh = gpucopy::alloc<T>(capacity);
        T* old = data_;
        for (size_t i = 0, size = size_; i < size; ++i) detail::copy(fresh[i], old[i]);
        data_ = fresh;
        capacity_ = capacity;
        return old;
    }
};

}  // namespace gpucopy

#endif
