GPUCOPY_HOST_DEVICE auto& operator()(size_t row, size_t col = 0) const {
    gpucopy::detail::check_index(this, data.data(), row, rows);
    return data[col * rows + row];
}
