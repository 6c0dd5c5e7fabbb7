// For tests/types/values.rs.

template <class T> __device__ void swap_values(T& a, T& b) {
    T old = a;
    a = b;
    b = old;
}

__global__ void step_numbers(Numbers* n) {
    auto& u = n->unsigned_;
    ++u._0, ++u._1, ++u._2, ++u._3, ++u._4, ++u._5;
    auto& s = n->signed_;
    if (s._0 < 0 && s._1 < 0 && s._2 < 0 && s._3 < 0 && s._4 < 0 && s._5 < 0) {
        --s._0, --s._1, --s._2, --s._3, --s._4, --s._5;
    }
    n->single *= 2;
    n->double_ *= 2;
    n->flag = !n->flag;
    if (n->letter == U'\U0001F980') ++n->letter;
}

__global__ void count(gpucopy::Tuple<uint64_t, int64_t, size_t>* counters, unsigned threads) {
    if (blockIdx.x * blockDim.x + threadIdx.x >= threads) return;
    atomicAdd(&counters->_0, 1);
    atomicAdd(&counters->_1, -2);
    atomicAdd(&counters->_2, 3);
}

__global__ void rotate(Compound* c) {
    swap_values(c->grid[0][2], c->grid[1][0]);
    c->tuple = {c->tuple._1._1, {c->tuple._1._0 * 2, c->tuple._0}};
    swap_values(c->pairs[0], c->pairs[1]);
}

__global__ void step_wrappers(Wrappers* w) {
    ++w->id;
    ++w->hash;
    w->span = {w->span.end, 2 * w->span.end - w->span.start};
}

__global__ void swap_around_nothing(Sparse* s) {
    static_assert(sizeof(Sparse) == 2, "only the two numbers take room");
    swap_values(s->first, s->second);
}

__global__ void step_reprs(Reprs* r) {
    static_assert(sizeof(Packed) == 16 && alignof(Aligned) == 512, "");
    for (Packed& packed : r->packed) ++packed._1;
    r->metres._0 *= 2;
    // Volatile, or the compiler would assume the answer.
    volatile uintptr_t address = reinterpret_cast<uintptr_t>(r->aligned.data());
    for (Aligned& aligned : r->aligned) aligned._0 = address % 512;
}

__global__ void step_declared(Declared* d) {
    static_assert(sizeof(Declared) == 6, "the field that cfg removes is absent");
    d->type += 10;
    d->class_ += 10;
    d->m_size += 10;
    d->made.count += 10;
}

__global__ void read_padding(Padded* p) {
    const unsigned char* bytes = reinterpret_cast<const unsigned char*>(p);
    uint64_t seen = 0;
    for (size_t i = 1; i < sizeof(Padded); ++i) {
        if (i < 8 || i >= 16) seen += bytes[i];
    }
    p->padding_seen = seen;
}

template <class T, size_t COLUMNS> __device__ void double_each(Matrix<T, COLUMNS>& matrix) {
    for (auto& row : matrix.rows) {
        for (size_t i = 0; i < COLUMNS; ++i) row[i] *= T(2);
    }
}

template <class T, size_t COLUMNS> __global__ void double_cells(Matrix<T, COLUMNS>* matrix) { double_each(*matrix); }

__global__ void double_all(gpucopy::Tuple<Matrix<size_t, 1>, Matrix<uint64_t, 1>, Matrix<int8_t, 3>>* matrices) {
    double_each(matrices->_0);
    double_each(matrices->_1);
    double_each(matrices->_2);
}
