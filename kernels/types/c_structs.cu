// For tests/types/c_structs.rs.

typedef struct {
    int width;
    unsigned char height;
    unsigned char* pixels;
    unsigned* sums;
    unsigned* work;
} image_t;

struct Table {
    int rows, columns;
    double** cells;
};

typedef struct node {
    long value;
    unsigned count;
    struct node* children;
} node_t;

class Account {
    long long balance;
    unsigned short deposits;

public:
    __device__ void add(long long amount) {
        balance += amount;
        ++deposits;
    }
};

// Bank holds an Account, so it is defined only from here on.
#include "gpucopy/types.cuh"

__global__ void add_row(image_t* image) {
    int width = image->width, height = ++image->height;
    unsigned char* pixels = gpucopy::alloc<unsigned char>(width * height);
    unsigned* sums = gpucopy::alloc<unsigned>(height);
    for (int i = 0; i < width * height; ++i) {
        pixels[i] = image->pixels[i % width] * (1 + i / width) + image->work[width];
        sums[i / width] += pixels[i];
    }
    gpucopy::free(image->pixels);
    image->pixels = pixels;
    image->sums = sums;
}

__global__ void scale(Borrowed* borrowed, unsigned dropped) {
    borrowed->count -= dropped;
    for (unsigned i = 0; i < borrowed->count; ++i) borrowed->values[i] *= *borrowed->factor;
}

__global__ void lengthen(Owned* owned) {
    size_t count = owned->count + 1;
    int* numbers = gpucopy::alloc<int>(count);
    gpucopy::String* words = gpucopy::alloc<gpucopy::String>(count);
    for (size_t i = 0; i < count; ++i) {
        if (i < owned->count) {
            numbers[i] = owned->numbers[i];
            words[i] = owned->words[i];
        }
        numbers[i] += 10;
        words[i].append("+");
    }
    *owned = {count, numbers, words};
}

__global__ void transpose(Table* table) {
    for (int row = 0; row < table->rows; ++row) {
        for (int column = 0; column < row; ++column) {
            double old = table->cells[row][column];
            table->cells[row][column] = table->cells[column][row];
            table->cells[column][row] = old;
        }
    }
}

__global__ void sum_children(node_t* root) {
    for (node_t* child = root->children; child != root->children + root->count; ++child) {
        for (unsigned i = 0; i < child->count; ++i) child->value += child->children[i].value;
        root->value += child->value;
    }
}

__global__ void deposit(Bank* bank) {
    for (Account& customer : bank->customers) {
        bank->own.add(-10);
        customer.add(10);
    }
}
