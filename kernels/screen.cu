// Draws a white pyramid, with one thread for each pixel. `pxp` is a bare Pixel*.

// Row `i` covers the pixels within `i` of its centre. A wide row runs over into its neighbours, so a
// pixel asks every row.
__device__ bool in_pyramid(int64_t pixel, int64_t width, int64_t height) {
    for (int64_t i = 0; i < height; ++i) {
        int64_t centre = i * width + width / 2;
        if (centre - i <= pixel && pixel <= centre + i) return true;
    }
    return false;
}

__global__ void draw_pyramid(Screen* screen) {
    int64_t j = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    int64_t width = screen->width, height = screen->height;
    if (0 < j && j < width * height && in_pyramid(j, width, height)) screen->pxp[j] = Pixel{255, 255, 255};
}
