// Other things that kernels do to lists, some of them wrong. It follows linked_lists.cu, and each
// list has its own thread.

__global__ void add_as_many_as_index(LinkedList* lists) {
    int i = threadIdx.x;
    for (int position = 0; position < i; ++position) append(lists[i], Node{i, position, nullptr});
}

__global__ void add_children(LinkedList* lists, int count) {
    Node* previous = nullptr;
    for (int position = 0; position < count; ++position) {
        previous = &append(lists[threadIdx.x], Node{int(threadIdx.x), position, previous})->n1;
    }
}

__global__ void add_untouched(LinkedList* lists) { lists[threadIdx.x].head = new Element; }

__global__ void reverse(LinkedList* lists) {
    Element* reversed = nullptr;
    for (Element* rest = lists[threadIdx.x].head; rest;) {
        Element* first = rest;
        rest = first->next;
        first->next = reversed;
        reversed = first;
    }
    lists[threadIdx.x].head = reversed;
}

__global__ void spoil_parent(LinkedList* lists, size_t address) {
    lists[3].head->next->n1.parent = reinterpret_cast<Node*>(address);
}

__global__ void spoil_next(LinkedList* lists, size_t address) {
    lists[3].head->next = reinterpret_cast<Element*>(address);
}

__global__ void share_tail(LinkedList* lists) { lists[3].head->next = lists[2].head->next; }
