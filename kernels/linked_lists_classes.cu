// Linked lists as a C++ programmer would write them: the source owns the classes, and Element is
// nested in LinkedList. One line, GPUCOPY_ALLOCATED, makes `new Element()` use the value's heap.

class Node {
public:
    __device__ Node() {}
#ifdef LEAVE_PARENT_UNSET
    __device__ Node(int x, int y) : x(x), y(y) {}
#else
    __device__ Node(int x, int y) : x(x), y(y), parent(nullptr) {}
#endif

    int x, y;
    Node* parent;
};

class LinkedList {
public:
    class Element {
    public:
        GPUCOPY_ALLOCATED

        Node n1;
        Element* next;
    };

    __device__ void addNode(Node node) {
        Element* element = new Element();
        element->n1 = node;
        element->next = head;
        head = element;
    }

    __device__ Node& front() { return head->n1; }

private:
    Element* head;
};

__global__ void add_nodes(LinkedList* lists, size_t count) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= count) return;
    for (int added = 0; added < 4; ++added) lists[i].addNode(Node(1, 1));
}

// Stores what an unset pointer may hold, whatever the optimiser made of the real one.
__global__ void spoil_parent(LinkedList* lists, size_t address) {
    lists[3].front().parent = reinterpret_cast<Node*>(address);
}
