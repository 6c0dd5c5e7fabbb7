// Builds linked lists with plain `new`. The structs come from Rust.

__device__ Element* append(LinkedList& list, Node node) {
    Element** end = &list.head;
    while (*end) end = &(*end)->next;
    *end = new Element();
    (*end)->n1 = node;
    return *end;
}

__global__ void add_nodes(gpucopy::Slice<LinkedList> lists) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= lists.size()) return;
    for (int added = 0; added < 4; ++added) append(lists[i], Node{1, 1, nullptr});
}
