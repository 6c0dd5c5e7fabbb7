__global__ void copy_size(Samples* to, const Samples* from) { to->size = from->size; }

__global__ void add_unqualified(Samples* __restrict__ to, Samples* const from) { to->size += from->size; }

__global__ void scale_elements(float* __restrict__ to, const float* from, size_t count, float factor) {
    if (threadIdx.x < count) to[threadIdx.x] = from[threadIdx.x] * factor;
}

__global__ void lengths(gpucopy::Slice<uint64_t> out, gpucopy::Slice<const float> values) {
    out[0] = out.size();
    out[1] = values.size();
    out[2] = values.data() == nullptr;
}

__global__ void fill(Samples samples) {
    for (uint32_t i = 0; i < samples.size; ++i) samples.values[i] = 1.0f;
    samples.size = 0;
}

__global__ void sum(float* out, Samples samples) {
    for (uint32_t i = 0; i < samples.size; ++i) *out += samples.values[i];
}

__global__ void record(Mixed* out, char small, Mixed mixed, bool flag, long long wide) {
    *out = mixed;
    out->small += small;
    out->wide += flag ? wide : 0;
}

__global__ void view_length(size_t* out, const View* view) { *out = view->values.size(); }

__global__ void nothing() {}

namespace maths {
template <class T, int Factor> __global__ void times(T* value) { *value *= Factor; }
}

__constant__ Columns columns;
namespace settings {
__device__ float gain;
}
__device__ uint32_t* counter;
__constant__ float offsets[2];

__global__ void add_columns(float* out) {
    unsigned i = threadIdx.x;
    out[i] = (columns.x[i] + columns.y[i] + columns.z[i]) * settings::gain + offsets[i];
    atomicAdd(counter, 1);
}
