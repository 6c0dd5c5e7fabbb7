// The bytes, as the kernel's own type for them.
template <class U> GPUCOPY_HOST_DEVICE U& as() {
    static_assert(sizeof(U) == sizeof(Pod), "gpucopy: as<U>() needs a U of the Rust type's size");
    static_assert(alignof(U) <= alignof(Pod), "gpucopy: as<U>() needs a U with at most the Rust type's alignment");
    return *reinterpret_cast<U*>(this);
}
template <class U> GPUCOPY_HOST_DEVICE const U& as() const { return const_cast<Pod*>(this)->as<U>(); }
