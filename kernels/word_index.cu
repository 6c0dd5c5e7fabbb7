// Adds one batch of text to a chained hash table of words, in the order that the kernels run:
// find_words, look_up, make_room, append. No thread ever waits for another.

constexpr unsigned ALL_LANES = 0xffffffff;

__device__ size_t thread_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// The text is a Rust String, so it is valid UTF-8.
__device__ bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// The character at `at`, which moves past it.
__device__ char32_t decode(const gpucopy::String& text, size_t& at) {
    const unsigned char lead = text[at++];
    const int more = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
    char32_t c = more ? lead & 0x3f >> more : lead;
    for (int i = 0; i < more; ++i) c = c << 6 | (text[at++] & 0x3f);
    return c;
}

__device__ bool contains(const gpucopy::Vec<CharRange>& ranges, char32_t c) {
    for (size_t low = 0, high = ranges.size(); low < high;) {
        const size_t middle = (low + high) / 2;
        if (c < ranges[middle].first) high = middle;
        else if (c > ranges[middle].last) low = middle + 1;
        else return true;
    }
    return false;
}

// Whether `next` belongs to the same word as the character before it.
__device__ bool joins(const Alphabet& alphabet, char32_t before, char32_t next) {
    return contains(alphabet.letters, before) && contains(alphabet.letters, next) &&
           !contains(alphabet.loners, before) && !contains(alphabet.loners, next);
}

// Calls `visit` with each UTF-8 byte of the word at `position`, in lower case.
template <class Visit> __device__ void spell(const Corpus* corpus, Position position, Visit visit) {
    const gpucopy::String& text = corpus->files[position.file];
    size_t at = position.offset;
    for (char32_t c = decode(text, at);;) {
        const char32_t* lower = corpus->alphabet.lower_case.find(c);
        const char32_t folded = lower ? *lower : c;
        int more = (folded >= 0x80) + (folded >= 0x800) + (folded >= 0x10000);
        visit(char(more ? 0xff80 >> more | folded >> 6 * more : folded));
        while (more--) visit(char(0x80 | (folded >> 6 * more & 0x3f)));

        if (at == text.size()) return;
        const char32_t before = c;
        c = decode(text, at);
        if (!joins(corpus->alphabet, before, c)) return;
    }
}

// Where a byte lies, counting through all the files.
__device__ Position locate(const Corpus* corpus, size_t byte) {
    size_t low = 0, high = corpus->files.size();
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        (corpus->starts[middle] <= byte ? low : high) = middle;
    }
    return {uint32_t(low), uint32_t(byte - corpus->starts[low])};
}

__device__ bool starts_word(const Corpus* corpus, Position position) {
    const gpucopy::String& text = corpus->files[position.file];
    size_t at = position.offset, back = position.offset;
    if (continues_character(text[at])) return false;
    const char32_t c = decode(text, at);
    if (!contains(corpus->alphabet.letters, c)) return false;
    if (back == 0) return true;
    while (continues_character(text[--back])) {}
    return !joins(corpus->alphabet, decode(text, back), c);
}

// One thread for each byte. The starts of words are packed together, with one atomic for each block,
// so that the next kernel has no idle lanes.
__global__ void find_words(const Corpus* corpus, size_t first_byte, size_t end_byte, Batch* batch) {
    __shared__ uint32_t slot_of_warp[32];
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const size_t byte = first_byte + thread_index();
    const Position position = locate(corpus, byte);
    const bool found = byte < end_byte && starts_word(corpus, position);

    const unsigned finders = __ballot_sync(ALL_LANES, found);
    if (lane == 0) slot_of_warp[warp] = __popc(finders);
    __syncthreads();
    if (threadIdx.x == 0) {
        uint32_t total = 0;
        for (unsigned i = 0; i < blockDim.x / 32; ++i) total += slot_of_warp[i];
        uint32_t end = atomicAdd(&batch->count, total) + total;
        for (unsigned i = 0; i < blockDim.x / 32; ++i) slot_of_warp[i] = end -= slot_of_warp[i];
    }
    __syncthreads();
    if (found) batch->words[slot_of_warp[warp] + __popc(finders & ((1u << lane) - 1))].position = position;
}

__device__ bool is_spelled(const Corpus* corpus, Position position, const gpucopy::String& word) {
    size_t at = 0;
    bool same = true;
    spell(corpus, position, [&](char byte) { same = same && at < word.size() && word[at++] == byte; });
    return same && at == word.size();
}

// Chains only ever gain a new head, by compare-and-swap. A thread that loses that race searches just
// the entries that came first, in case one of them is its word.
__device__ Entry* find_or_insert(const Corpus* corpus, Position position, Table* table) {
    uint32_t hash = 2166136261u, length = 0;
    spell(corpus, position, [&](char byte) { hash = (hash ^ uint8_t(byte)) * 16777619u, ++length; });
    Entry** bucket = &table->buckets[hash % table->buckets.size()];

    Entry* made = nullptr;
    Entry *head = *const_cast<Entry* volatile*>(bucket), *searched = nullptr;
    for (;;) {
        // Pairs with the fence of the thread that added `head`.
        __threadfence();
        for (Entry* entry = head; entry != searched; entry = entry->next) {
            if (entry->hash != hash || !is_spelled(corpus, position, entry->word)) continue;
            if (made) made->word.release();
            delete made;
            return entry;
        }
        if (!made) {
            made = new Entry();
            made->hash = hash;
            made->word.reserve(length);
            spell(corpus, position, [&](char byte) { made->word.push_back(byte); });
        }
        made->next = head;
        __threadfence();
        searched = head;
        head = atomicCAS(bucket, searched, made);
        if (head == searched) return made;
    }
}

// One thread for each word of the batch.
__global__ void look_up(const Corpus* corpus, Batch* batch, Table* table) {
    if (thread_index() >= batch->count) return;
    Word& word = batch->words[thread_index()];
    word.entry = find_or_insert(corpus, word.position, table);
    atomicAdd(&word.entry->count, 1);
}

// One thread for each bucket, because only one at a time may grow a vector.
__global__ void make_room(Table* table) {
    if (thread_index() >= table->buckets.size()) return;
    for (Entry* entry = table->buckets[thread_index()]; entry; entry = entry->next) {
        const size_t capacity = entry->positions.capacity();
        if (entry->count > capacity) entry->positions.reserve(max(entry->count, 2 * capacity));
    }
}

// One thread for each word of the batch. It reaches the table through the batch's links.
__global__ void append(const Batch* batch, Table*) {
    if (thread_index() >= batch->count) return;
    const Word& word = batch->words[thread_index()];
    word.entry->positions.atomic_push_back(word.position);
}
