// The baselines' kernels, written without gpucopy and built by nvcc.
#include <stdint.h>

struct Xt {
    float* y;
    float v;
};

struct Node {
    uint64_t key;
    double value;
    Node* next;
};

__device__ static unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ static unsigned list_length(unsigned list) { return 1 + list * 7 % 31; }

extern "C" {

__global__ void bump(Xt* x) {
    x->v += 1;
    x->y[0] += 1;
}

__global__ void step(const float* current, float* next, float* energy) {
    unsigned i = thread_index();
    next[i] = current[i] + 1;
    if (i == 0) *energy += next[i];
}

__global__ void make(Node** heads) { heads[thread_index()] = new Node{thread_index(), 0, nullptr}; }

__global__ void remake(Node** heads, unsigned rounds) {
    Node* volatile* head = heads + thread_index();
    for (unsigned round = 0; round < rounds; round++) {
        uint64_t key = (*head)->key;
        delete *head;
        *head = new Node{key + 1, 0, nullptr};
    }
}

__global__ void read_keys(Node** heads, uint64_t* keys) { keys[thread_index()] = heads[thread_index()]->key; }

__global__ void count(unsigned* counts) { counts[thread_index()] = list_length(thread_index()); }

__global__ void fill(const unsigned* offsets, Node* nodes) {
    Node* list = nodes + offsets[thread_index()];
    for (unsigned key = 0; key < list_length(thread_index()); key++) list[key] = Node{key, 0, key ? list + key - 1 : nullptr};
}
}
