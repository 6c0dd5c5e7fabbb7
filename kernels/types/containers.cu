// For tests/types/containers.rs.

__global__ void mirror(Tree* tree) {
    tree->right = tree->left;
    tree->left = new Tree();
    tree->left->value = gpucopy::alloc<int32_t>(1);
    *tree->left->value = *tree->value + *tree->right->value;
    *tree->value = -*tree->value;
}

__global__ void reshape(Vectors* v) {
    // Each argument lies in the buffer that growth frees.
    while (v->pushed.size() < 1000) v->pushed.push_back(v->pushed.back());
    v->doubled.append(v->doubled);

    v->resized.pop_back();
    v->resized.resize(1);
    v->resized.resize(3);
    v->resized.resize(4, 9.0);
    v->released.release();

    v->rows[1].append(v->rows[0]);
    v->rows[0].clear();
    v->rows.reserve(10);
    v->rows.push_back({});
    v->rows.back().push_back(5);

    int digits = 0;
    for (int digit : v->queue) digits = 10 * digits + digit;
    v->queue.push_back(digits);
}

__global__ void edit(Strings* s) {
    s->greeting.append("hello, ");
    s->greeting.append(s->names[2]);
    s->greeting.push_back('!');
    if (s->names[0] == "Zo\xc3\xab" && s->names[0] < s->names[2]) s->names[0] = gpucopy::join(s->names[0].slice(0, 2));
    if (s->names[1] == "") s->names[1] = gpucopy::join(s->fixed, " ", s->shared, " ", s->cow);
    s->fixed[0] -= 32;
    s->shared.front() -= 32;
    s->cow[0] -= 32;
}

template <class T> __device__ void reverse(gpucopy::Slice<T> slice) {
    for (size_t i = 0; i < slice.size() / 2; ++i) {
        T old = slice[i];
        slice[i] = slice[slice.size() - 1 - i];
        slice[slice.size() - 1 - i] = old;
    }
}

__global__ void reverse_slices(Slices* s) {
    reverse(s->boxed);
    reverse(s->arc);
    reverse(s->rc);
    reverse(s->cow);
    ++s->one;
}

__global__ void apply(View* view) {
    if (view->mode != "scale") return;
    for (size_t i = 0; i < view->input.size(); ++i) view->output[i] = view->input[i] * *view->scale;
    ++*view->calls;
}

__global__ void use_scratch(Work* work) {
    work->total = 0;
    for (uint64_t& cell : work->scratch) work->total += cell++;
}

__global__ void measure(Arrays* a) {
    for (size_t i = 0; i < a->arrays.size(); ++i) a->addresses[i] = reinterpret_cast<size_t>(a->arrays[i].data());
}

__global__ void collect(Hits* hits, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) hits->found.atomic_push_back(i);
}

__global__ void try_collect(Hits* hits, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count && !hits->found.try_atomic_push_back(i)) atomicAdd(&hits->refused, 1u);
}
