__host__ __device__ float area() const {
    float twice = 0;
    for (const auto& corners : triangles) {
        const float *a = vertices[corners[0]], *b = vertices[corners[1]], *c = vertices[corners[2]];
        twice += (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
    }
    return twice / 2;
}

__host__ __device__ void scale(float factor) {
    for (auto& vertex : vertices) {
        vertex[0] *= factor;
        vertex[1] *= factor;
    }
}
