// Linked lists and trees that kernels build, shorten and rebuild.

__device__ size_t thread_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ void prepend(List& list, uint64_t value) {
    Node* node = new Node();
    node->value = value;
    node->next = list.head;
    list.head = node;
}

__device__ void remove_first(List& list) {
    Node* first = list.head;
    if (first) list.head = first->next;
    delete first;
}

// Each list gains `first`, `first + 1` and so on, the last at its head.
__global__ void push(gpucopy::Slice<List> lists, uint64_t first, uint32_t count) {
    if (thread_index() >= lists.size()) return;
    for (uint32_t i = 0; i < count; ++i) prepend(lists[thread_index()], first + i);
}

__global__ void pop(gpucopy::Slice<List> lists) {
    if (thread_index() < lists.size()) remove_first(lists[thread_index()]);
}

__global__ void push_and_pop(gpucopy::Slice<List> lists, uint64_t value) {
    if (thread_index() >= lists.size()) return;
    List& list = lists[thread_index()];
    prepend(list, 0);
    remove_first(list);
    remove_first(list);
    prepend(list, value);
}

// Deletes every node from a single thread, so that no other thread has deleted what it gets next.
__global__ void clear(gpucopy::Slice<List> lists) {
    for (List& list : lists) {
        while (list.head) remove_first(list);
    }
}

__global__ void push_to_both(List* odd, List* even, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) prepend(i % 2 ? *odd : *even, i);
}

__global__ void count_and_push(uint32_t* runs, List* list, uint32_t count) {
    ++*runs;
    for (uint32_t i = 0; i < count; ++i) prepend(*list, i);
}

__global__ void push_past_barrier(gpucopy::Slice<List> lists, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) prepend(lists[thread_index()], i);
    __syncthreads();
}

__global__ void borrow_head(List* to, const List* from) { to->head = from->head; }

__global__ void delete_twice(List* list) {
    Node* node = new Node();
    delete node;
    list->head = node;
    remove_first(*list);
}

__global__ void write_after_delete(List* list, size_t offset) {
    char* block = gpucopy::alloc<char>(64);
    gpucopy::free(block);
    static_cast<volatile char*>(block)[offset] ^= 1;
    list->head = reinterpret_cast<Node*>(gpucopy::alloc<char>(64));
}

__global__ void resize_one(gpucopy::Vec<uint8_t>* bytes, size_t size) { bytes->resize(size); }
