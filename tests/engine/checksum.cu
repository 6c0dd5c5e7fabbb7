// Folds the words of a sample, as `sample.rs` lists them, through the generated header.

struct Sum {
    uint64_t total;

    __device__ void word(uint64_t value) { total = total * 1099511628211ull + value + 1; }

    template <class A, class B, class... Rest> __device__ void add(const A& a, const B& b, const Rest&... rest) {
        add(a);
        add(b, rest...);
    }

    template <class Items> __device__ void all(const Items& items) {
        word(items.size());
        for (const auto& item : items) add(item);
    }

    __device__ void add(bool value) { word(value); }
    __device__ void add(char value) { word(static_cast<uint8_t>(value)); }
    __device__ void add(char32_t value) { word(value); }
    __device__ void add(uint8_t value) { word(value); }
    __device__ void add(int16_t value) { word(static_cast<uint64_t>(static_cast<int64_t>(value))); }
    __device__ void add(uint32_t value) { word(value); }
    __device__ void add(uint64_t value) { word(value); }
    __device__ void add(float value) { word(__float_as_uint(value)); }
    __device__ void add(double value) { word(static_cast<uint64_t>(__double_as_longlong(value))); }
    __device__ void add(Suit suit) { add(static_cast<int16_t>(suit)); }

    template <class T> __device__ void add(const T (&items)[3]) { add(items[0], items[1], items[2]); }
    template <class T> __device__ void add(const gpucopy::Vec<T>& items) { all(items); }
    template <class T> __device__ void add(const gpucopy::Slice<T>& items) { all(items); }
    template <class T> __device__ void add(const gpucopy::Set<T>& keys) { all(keys); }
    template <class K, class V> __device__ void add(const gpucopy::Map<K, V>& entries) { all(entries); }
    template <class K, class V> __device__ void add(const gpucopy::Entry<K, V>& entry) { add(entry.key, entry.value); }
    template <class A, class B> __device__ void add(const gpucopy::Tuple<A, B>& pair) { add(pair._0, pair._1); }
    template <class T> __device__ void add(const gpucopy::Range<T>& range) { add(range.start, range.end); }

    template <class T> __device__ void add(const gpucopy::Option<T>& option) {
        word(option.has_value());
        if (option) add(*option);
    }

    __device__ void add(const Figure& figure) {
        word(static_cast<uint64_t>(figure.tag));
        if (figure.is_dot()) add(*figure.as_dot()._0);
        if (figure.is_path()) add(figure.as_path().name, figure.as_path().points);
    }

    __device__ void add(const Sharing& it) {
        add(*it.first, *it.second, it.first == it.second, it.weak != nullptr);
        if (it.weak) add(*it.weak);
    }

    __device__ void add(const Pool& pool) {
        add(pool.items, pool.best != nullptr);
        if (pool.best) word(pool.best - pool.items.data());
    }

    __device__ void add(const Buffer& buffer) {
        word(buffer.len);
        for (size_t i = 0; i < buffer.len; ++i) add(buffer.start[i]);
        uint64_t seconds = 0;
        for (char digit : buffer.wait) seconds = seconds * 10 + (digit - '0');
        word(seconds);
    }

    __device__ void add(const Quick& it) {
        add(it.numbers, it.wrapped, it.figures, it.rows, it.flags, it.names, it.options);
        for (const Bead* bead = it.chain._0; bead; bead = bead->next) add(bead->value);
        add(it.packed.tag, it.packed.wide);
        word(it.roles.count + it.roles.hidden);
        for (size_t i = 0; i < it.roles.count; ++i) add(it.roles.counted[i]);
        add(it.roles.input, it.roles.output);
        uint64_t scratch = it.scratch.size();
        for (uint32_t zero : it.scratch) scratch += zero;
        word(scratch);
    }
};

__global__ void checksum(const Everything* everything, uint64_t* total) {
    Sum sum{0};
    const Careful& it = everything->careful;
    sum.add(it.quick, it.rings, it.shared, it.locks, it.maps, it.set, it.pools, it.buffers);
    sum.word(everything->cells.size());
    for (const auto& cell : everything->cells) sum.add(cell._0, *cell._1);
    *total = sum.total;
}
