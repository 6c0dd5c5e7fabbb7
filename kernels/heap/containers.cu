// Vectors, strings and linked structures whose size only the kernel knows.

__device__ size_t thread_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

__global__ void edit(gpucopy::Vec<int32_t>* numbers, gpucopy::Slice<const int32_t> more) {
    numbers->pop_back();
    for (int32_t i = 0; i < 100; ++i) numbers->push_back(i);
    numbers->resize(5);
    numbers->resize(7);
    numbers->resize(8, -1);
    numbers->append(more);
}

__global__ void clear_and_reserve(gpucopy::Vec<int32_t>* numbers, size_t capacity) {
    numbers->clear();
    numbers->reserve(capacity);
}

__global__ void append_indices(gpucopy::Vec<int32_t>* numbers, uint32_t count) {
    if (thread_index() < count) numbers->atomic_push_back(int32_t(thread_index()));
}

__global__ void append_found(Found* found, uint32_t count) {
    if (thread_index() < count) found->indices.atomic_push_back(int32_t(thread_index()));
}

__global__ void join_and_cut(gpucopy::Slice<const gpucopy::String> words, gpucopy::String* joined, size_t length) {
    size_t i = thread_index();
    if (i >= words.size()) return;
    joined[i] = gpucopy::join(words[i], "-", words[(i + 1) % words.size()]);
    if (joined[i].size() > length) joined[i].resize(length);
}

__global__ void collect_hits(gpucopy::Slice<gpucopy::Vec<uint32_t>> pixels) {
    uint32_t pixel = uint32_t(thread_index());
    if (pixel >= pixels.size()) return;
    for (uint32_t hit = 0; hit < pixel * 5 % 21; ++hit) pixels[pixel].push_back(pixel + hit);
}

__global__ void tessellate(gpucopy::Slice<Curve> curves) {
    if (thread_index() >= curves.size()) return;
    Curve& curve = curves[thread_index()];
    gpucopy::free(curve.vertices);
    curve.count = 4 + curve.bend % 29;
    curve.vertices = gpucopy::alloc<Vertex>(curve.count);
    for (uint32_t i = 0; i < curve.count; ++i) curve.vertices[i] = {float(i), float(curve.bend)};
}

__global__ void link_pool(gpucopy::Slice<Entry> pool, size_t stride) {
    size_t i = thread_index();
    if (i < pool.size()) pool[i].next = &pool[(i * stride + 1) % pool.size()];
}

__global__ void insert_keys(Table* table) {
    if (thread_index() >= table->pool.size()) return;
    Entry* entry = &table->pool[atomicAdd(&table->used, 1)];
    entry->key = uint32_t(thread_index()) * 2654435761u;
    auto* bucket = reinterpret_cast<unsigned long long*>(&table->buckets[entry->key % table->buckets.size()]);
    entry->next = reinterpret_cast<Entry*>(atomicExch(bucket, reinterpret_cast<unsigned long long>(entry)));
}
