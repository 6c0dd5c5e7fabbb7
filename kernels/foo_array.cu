// A class of the source's own, with a private member. gpucopy checks its layout against Rust's.

class Foo {
public:
    __host__ __device__ Foo() : val(0) {}
    __host__ __device__ ~Foo() {}
    __host__ __device__ int getVal() const { return val; }

private:
    int val;
};

__global__ void read_values(const Foo* foos, size_t count, int* seen) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count) seen[i] = foos[i].getVal();
}
