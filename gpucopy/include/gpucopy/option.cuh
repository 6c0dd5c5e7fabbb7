// gpucopy::Option<T>: the device form of an Option that is not a nullable pointer.
#ifndef GPUCOPY_OPTION_CUH
#define GPUCOPY_OPTION_CUH

#include "gpucopy/bytes.cuh"
#include "gpucopy/checks.cuh"

namespace gpucopy {

// A value or nothing. `Option<T>{}` is nothing.
template <class T> struct Option {
    bool has_value_;
    T value_;

    GPUCOPY_HOST_DEVICE static Option none() { return Option{}; }
    GPUCOPY_HOST_DEVICE static Option some(const T& value) {
        Option made{};
        made.set(value);
        return made;
    }

    GPUCOPY_HOST_DEVICE bool has_value() const { return has_value_; }
    GPUCOPY_HOST_DEVICE bool is_some() const { return has_value_; }
    GPUCOPY_HOST_DEVICE bool is_none() const { return !has_value_; }
    GPUCOPY_HOST_DEVICE explicit operator bool() const { return has_value_; }

    GPUCOPY_HOST_DEVICE T& value() {
        detail::check_variant(this, true, has_value_);
        return value_;
    }
    GPUCOPY_HOST_DEVICE const T& value() const {
        detail::check_variant(this, true, has_value_);
        return value_;
    }
    GPUCOPY_HOST_DEVICE T& operator*() { return value(); }
    GPUCOPY_HOST_DEVICE const T& operator*() const { return value(); }
    GPUCOPY_HOST_DEVICE T* operator->() { return &value(); }
    GPUCOPY_HOST_DEVICE const T* operator->() const { return &value(); }

    // A template, because T may be an array, which no function can return.
    template <class U = T> GPUCOPY_HOST_DEVICE U value_or(const detail::identity<U>& otherwise) const {
        return has_value_ ? value_ : otherwise;
    }

    // Neither frees what the old value points to.
    GPUCOPY_HOST_DEVICE void set(const T& value) {
        detail::copy(value_, value);
        has_value_ = true;
    }
    GPUCOPY_HOST_DEVICE void reset() { detail::zero(*this); }
};

// An Option of any type that has no bytes.
template <> struct Option<Unit> {
    bool has_value_;

    GPUCOPY_HOST_DEVICE static Option none() { return {false}; }
    GPUCOPY_HOST_DEVICE static Option some(Unit = {}) { return {true}; }

    GPUCOPY_HOST_DEVICE bool has_value() const { return has_value_; }
    GPUCOPY_HOST_DEVICE bool is_some() const { return has_value_; }
    GPUCOPY_HOST_DEVICE bool is_none() const { return !has_value_; }
    GPUCOPY_HOST_DEVICE explicit operator bool() const { return has_value_; }

    GPUCOPY_HOST_DEVICE void set(Unit = {}) { has_value_ = true; }
    GPUCOPY_HOST_DEVICE void reset() { has_value_ = false; }
};

}  // namespace gpucopy

#endif
