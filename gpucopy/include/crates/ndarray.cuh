// The element with one index for each axis.
template <class... I> GPUCOPY_HOST_DEVICE auto& operator()(I... index) const {
    static_assert(sizeof...(I) * sizeof(size_t) == sizeof(shape), "gpucopy: give one index for each axis");
    const size_t indices[] = {size_t(index)...};
    size_t offset = 0;
    for (size_t axis = 0; axis < sizeof...(I); ++axis) {
        gpucopy::detail::check_index(this, data.data(), indices[axis], shape[axis]);
        offset = offset * shape[axis] + indices[axis];
    }
    return data[offset];
}
