GPUCOPY_HOST_DEVICE auto& operator()(size_t row, size_t col = 0) { return columns[col][row]; }
GPUCOPY_HOST_DEVICE auto& operator()(size_t row, size_t col = 0) const { return columns[col][row]; }
