// For tests/types/maps.rs.

__global__ void look_up(Tables* t) {
    *t->stock.find("apple") += 10;
    *t->stock.find(t->wanted) += 20;
    for (uint16_t prime : t->primes) t->history.find(-1)->push_back(uint8_t(prime));
    for (auto& entry : t->history) {
        if (entry.key > 0) entry.value.push_back(uint8_t(entry.key >> 40));
    }
    t->answers[0] = !t->stock.find("app") && !t->stock.find("apples") && t->stock.contains(t->wanted.slice(0, 0));
    t->answers[1] = t->banned.contains("durian") && !t->banned.contains(t->wanted);
    t->answers[2] = t->primes.contains(7) && !t->primes.contains(4) && t->primes.size() == 4;
    t->answers[3] = t->empty.empty() && !t->empty.find(0) && t->marks.contains(4);
}

template <class K> __device__ void number(gpucopy::Map<K, uint32_t>& map) {
    uint32_t place = 0;
    for (const auto& entry : map) {
        ++place;
        if (uint32_t* value = map.find(entry.key)) *value += place;
    }
}

__global__ void rank(Keyed* k) {
    number(k->signed_);
    number(k->wide);
    number(k->letters);
    number(k->strings);
    number(k->boxed);
    number(k->tuples);
    number(k->cells);
    number(k->suits);
    number(k->tokens);
    number(k->floats);
    number(k->backwards);
}
