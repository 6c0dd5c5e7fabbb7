// The key's value, or null.
template <class Key> GPUCOPY_HOST_DEVICE auto* find(const Key& key) const {
    const size_t* position = positions.find(key);
    return position ? &entries[*position].value : nullptr;
}
