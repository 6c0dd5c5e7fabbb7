// The benchmark's kernels that allocate. Each thread has one list.

__device__ static unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void make(List* lists) { lists[thread_index()].head = new Node{thread_index(), 0, nullptr}; }

__global__ void remake(List* lists, unsigned rounds) {
    Node* volatile* head = &lists[thread_index()].head;
    for (unsigned round = 0; round < rounds; round++) {
        uint64_t key = (*head)->key;
        delete *head;
        *head = new Node{key + 1, 0, nullptr};
    }
}

__global__ void build(List* lists) {
    Node* head = nullptr;
    for (unsigned key = 0; key < 1 + thread_index() * 7 % 31; key++) head = new Node{key, 0, head};
    lists[thread_index()].head = head;
}
