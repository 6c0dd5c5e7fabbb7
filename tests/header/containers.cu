// The containers as a host program, where they allocate from the C library and a sanitizer can watch.
#include "runtime.cuh"

#include <assert.h>
#include <math.h>

using namespace gpucopy;

template <class... T> constexpr bool trivial = (__is_trivial(T) && ...);
static_assert(trivial<Vec<int>, Slice<int>, Option<int>, Option<Unit>, Map<int, int>, Set<int>, Text>, "");

static bool equal(Slice<const int> values, const char* digits) {
    for (int value : values) {
        if (*digits++ != '0' + value) return false;
    }
    return *digits == '\0';
}

static void a_vector_grows_from_its_own_elements() {
    Vec<int> v{};
    v.push_back(1);
    while (v.size() < 5) v.push_back(v.back());
    v[4] = 2;
    v.append(v);
    assert(equal(v, "1111211112"));
    v.resize(v.capacity() + 1, v[4]);
    assert(v.back() == 2 && v.front() == 1);
    v.release();
    assert(v.empty() && v.capacity() == 0 && !v.data());
}

static void resize_zeroes_what_was_used_before() {
    Vec<int> v{};
    v.resize(3, 7);
    v.pop_back();
    v.resize(3);
    assert(equal(v, "770"));
    v.clear();
    v.resize(6);
    assert(equal(v, "000000"));
    v.release();
}

static void a_full_vector_refuses_an_atomic_push() {
    Vec<int> v{};
    v.reserve(2);
    assert(v.atomic_push_back(4) == 0 && v.try_atomic_push_back(5) && !v.try_atomic_push_back(6));
    assert(equal(v, "45"));
    v.release();
}

static void strings_join_cut_and_compare() {
    String s = join("deep", " ");
    s.append("copy");
    assert(s == "deep copy" && "deep" != s && s.slice(5) == "copy" && s.slice(7, 9) == "py" && s.slice(99).empty());
    assert(s > "deep" && s < "e" && text("z") < "\xc3\xa9" && join("").data() == nullptr);
    s.release();
}

static void options_hold_a_value_or_nothing() {
    auto o = Option<int>::some(3);
    assert(o && *o == 3 && o.value_or(4) == 3);
    o.reset();
    assert(o.is_none() && o.value_or(4) == 4);
}

static void every_key_is_found_in_maps_of_every_size() {
    Entry<long, char> entries[] = {{-9, 'a'}, {-1, 'b'}, {0, 'c'}, {4, 'd'}, {7, 'e'}};
    for (size_t size = 0; size <= 5; ++size) {
        const Map<long, char> map{entries, size};
        for (size_t i = 0; i < 5; ++i) assert(map.find(entries[i].key) == (i < size ? &entries[i].value : nullptr));
        assert(!map.contains(-10) && !map.contains(5) && !map.contains(8));
    }
}

static void float_keys_are_in_total_order() {
    const float keys[] = {-INFINITY, -2, -1, -0.0f, 0.0f, 1, INFINITY, NAN};
    Set<float> set{keys, 8};
    for (const float& key : keys) assert(set.find(key) == &key);
}

int main() {
    a_vector_grows_from_its_own_elements();
    resize_zeroes_what_was_used_before();
    a_full_vector_refuses_an_atomic_push();
    strings_join_cut_and_compare();
    options_hold_a_value_or_nothing();
    every_key_is_found_in_maps_of_every_size();
    float_keys_are_in_total_order();
}
