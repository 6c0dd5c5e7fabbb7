// Kernels that are right or wrong according to their arguments. Each runs as one thread.

__global__ void index_cells(World* world, uint32_t row, uint32_t cell) { world->rows[row].cells[cell] = 1; }
__global__ void index_slice(gpucopy::Slice<float> values, uint32_t at) { values[at] = 1; }
__global__ void index_map(World* world) { (*world->by_name.find(9))[3] = 1; }

// Zero is the hardest stray value to notice.
__global__ void poke(float* values, int32_t at) { values[at] = 0; }
__global__ void poke_cells(World* world, uint32_t row, int32_t at) { world->rows[row].cells.data()[at] = 0; }
__global__ void poke_bare(World* world, int32_t at) { world->bare[at] = 0; }
__global__ void poke_scratch(World* world, int32_t at) { world->scratch.data()[at] = 0; }

__global__ void write_read_only(World* world, uint32_t which) {
    if (which == 0) const_cast<uint16_t*>(world->table.data())[2] = 50;
    if (which == 1) world->gravity = 1.6f;
    if (which == 2) world->rows[0].head->next->id = 50;
    if (which == 3) world->tool.as_drill().bit = 50;
}

__global__ void write_shared(World* world, float* out) {
    out[0] = 5;
    world->rows[2].head->next->weights[3] = 5;
}

__global__ void write_holders(Holder* a, Holder* b, bool also_b) {
    ++a->own[0];
    ++*a->shared;
    if (also_b) ++b->own[1];
}

__global__ void use_saw(World* world) { ++world->tool.as_saw().teeth; }
__global__ void take_saw(World* world) { world->tool = Tool::make_saw(30); }

// Appends cells to the first row, and puts new nodes before those of its list.
__global__ void grow(World* world, uint32_t cells, uint32_t nodes) {
    Row& row = world->rows[0];
    for (uint32_t i = 0; i < cells; ++i) row.cells.push_back(int32_t(i));
    for (uint32_t i = 0; i < nodes; ++i) {
        Node* node = new Node();
        node->id = 100 + i;
        node->next = row.head;
        row.head = node;
    }
}

// Replaces the first node with one that has another `id`, and perhaps the same address.
__global__ void recycle(World* world) {
    Node*& head = world->rows[0].head;
    Node* rest = head->next;
    uint32_t id = head->id;
    delete head;
    head = new Node();
    head->id = id + 1;
    head->next = rest;
}

__global__ void overrun_new(World* world, uint32_t cells) {
    gpucopy::Vec<int32_t>& fresh = world->rows[2].cells;
    fresh.resize(cells);
    fresh.data()[fresh.capacity()] = 0;
}

// Takes the second node out of the first list, and leaves `favourite` dangling.
__global__ void delete_second(World* world, uint32_t times, bool write) {
    Node* node = world->rows[0].head->next;
    world->rows[0].head->next = node->next;
    world->favourite = node;
    // Read anew each time, so that the compiler cannot reason about the deleted pointer.
    Node* volatile* dangling = &world->favourite;
    for (uint32_t i = 0; i < times; ++i) delete *dangling;
    if (write) (*dangling)->weights[1] = 0;
}

__global__ void write_favourite(World* world) { world->favourite->weights[2] = 0; }
__global__ void delete_favourite(World* world) { delete world->favourite; }
