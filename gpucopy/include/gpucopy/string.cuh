// Comparing and joining strings. A string is UTF-8 bytes with a size, and has no NUL at its end.
#ifndef GPUCOPY_STRING_CUH
#define GPUCOPY_STRING_CUH

#include "gpucopy/vec.cuh"

namespace gpucopy {

using String = Vec<char>;

// A parameter that accepts any string: a Vec or Slice of char, or a C string.
struct Text : Slice<const char> {
    Text() = default;
    GPUCOPY_HOST_DEVICE Text(const char* string) : Slice<const char>(text(string)) {}
    GPUCOPY_HOST_DEVICE Text(Slice<const char> string) : Slice<const char>(string) {}
    GPUCOPY_HOST_DEVICE Text(Slice<char> string) : Slice<const char>{string.data(), string.size()} {}
    GPUCOPY_HOST_DEVICE Text(const Vec<char>& string) : Slice<const char>{string.data(), string.size()} {}
    GPUCOPY_HOST_DEVICE Text(const Vec<const char>& string) : Slice<const char>{string.data(), string.size()} {}
};

// Negative, zero or positive, by unsigned bytes as Rust orders strings.
GPUCOPY_HOST_DEVICE inline int compare(Text a, Text b) {
    for (size_t i = 0; i < a.size() && i < b.size(); ++i) {
        int difference = static_cast<unsigned char>(a.data()[i]) - static_cast<unsigned char>(b.data()[i]);
        if (difference != 0) return difference;
    }
    return (a.size() > b.size()) - (a.size() < b.size());
}

GPUCOPY_HOST_DEVICE inline bool operator==(Text a, Text b) { return a.size() == b.size() && compare(a, b) == 0; }
GPUCOPY_HOST_DEVICE inline bool operator!=(Text a, Text b) { return !(a == b); }
GPUCOPY_HOST_DEVICE inline bool operator<(Text a, Text b) { return compare(a, b) < 0; }
GPUCOPY_HOST_DEVICE inline bool operator>(Text a, Text b) { return compare(a, b) > 0; }
GPUCOPY_HOST_DEVICE inline bool operator<=(Text a, Text b) { return compare(a, b) <= 0; }
GPUCOPY_HOST_DEVICE inline bool operator>=(Text a, Text b) { return compare(a, b) >= 0; }

// A new string, from the heap, of its arguments one after another. With one, it is a copy.
template <class First, class... Rest> GPUCOPY_DEVICE inline String join(const First& first, const Rest&... rest) {
    const Text pieces[] = {Text(first), Text(rest)...};
    size_t size = 0;
    for (const Text& piece : pieces) size += piece.size();
    String joined{};
    joined.reserve(size);
    for (const Text& piece : pieces) joined.append(piece.data(), piece.size());
    return joined;
}

}  // namespace gpucopy

#endif
