// Kernels that know nothing of gpucopy's heap, and call the built-in `malloc` and `new`.

template <class T> __device__ T* make(size_t count = 1) {
    return static_cast<T*>(memset(malloc(count * sizeof(T)), 0, count * sizeof(T)));
}

__device__ void prepend(Node*& head, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) {
        Node* node = i % 2 ? make<Node>() : ::new Node();
        node->value = i;
        node->next = head;
        head = node;
    }
}

__global__ void build_lists(gpucopy::Slice<List> lists, uint32_t count) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < lists.size()) prepend(lists[i].head, count);
}

__global__ void build_shelves(Shelf* shelf, uint32_t shelves, uint32_t count) {
    for (uint32_t i = 0; i < shelves; ++i) {
        shelf = shelf->below = make<Shelf>();
        prepend(shelf->list.head, count);
        shelf->count = i % 3;
        shelf->numbers = shelf->count ? make<int16_t>(shelf->count) : nullptr;
        for (int j = 0; j < shelf->count; ++j) shelf->numbers[j] = int16_t(i);
    }
}

__global__ void build_mixed(Mixed* mixed) {
    mixed->rows = {make<gpucopy::Slice<uint8_t>>(100), 100};
    for (uint8_t i = 1; i < 100; ++i) {
        mixed->rows[i] = {make<uint8_t>(i), i};
        mixed->rows[i][i - 1] = i;
    }
    prepend(mixed->pair[1].head, 2);
    prepend(mixed->choices[1].as_nodes()._0.head, 3);
}

__global__ void build_cycle(List* list) {
    prepend(list->head, 3);
    list->head->next->next->next = list->head;
}

// The host cannot free the built-in heap, so each kernel above has one that undoes it.

__device__ void remove_front(Node*& head, uint32_t count) {
    for (uint32_t i = count; i-- > 0;) {
        Node* node = head;
        head = node->next;
        if (i % 2) free(node);
        else ::delete node;
    }
}

__global__ void free_lists(gpucopy::Slice<List> lists, uint32_t count) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < lists.size()) remove_front(lists[i].head, count);
}

__global__ void free_shelves(Shelf* top, uint32_t count) {
    while (Shelf* shelf = top->below) {
        top->below = shelf->below;
        remove_front(shelf->list.head, count);
        free(shelf->numbers);
        free(shelf);
    }
}

__global__ void free_mixed(Mixed* mixed) {
    for (int i = 1; i < 100; ++i) free(mixed->rows[i].data());
    free(mixed->rows.data());
    mixed->rows = {};
    remove_front(mixed->pair[1].head, 2);
    remove_front(mixed->choices[1].as_nodes()._0.head, 3);
}

__global__ void free_cycle(List* list) {
    list->head->next->next->next = nullptr;
    remove_front(list->head, 3);
}
