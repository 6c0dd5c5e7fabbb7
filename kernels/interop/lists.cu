// Builds linked lists in a program that loads and launches this file itself.
#include "lists.cuh"

// Thread i gives list i a node for each weight, scaled by i.
extern "C" __global__ void grow(Forest* forest) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= forest->lists.size()) return;
    for (float weight : forest->weights) {
        Node* node = new Node();
        node->value = weight * i;
        node->next = forest->lists[i];
        forest->lists[i] = node;
    }
}

extern "C" __global__ void negate(Forest* forest) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= forest->lists.size()) return;
    for (Node* node = forest->lists[i]; node; node = node->next) node->value = -node->value;
}
