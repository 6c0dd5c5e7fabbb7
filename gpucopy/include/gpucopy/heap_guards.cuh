// What GPUCOPY_CHECK adds to `new` and `delete`, so that the host can tell after a launch whether a
// block was overrun, or written after its deletion. watch/guards.rs reads the same patterns.
#ifndef GPUCOPY_HEAP_GUARDS_CUH
#define GPUCOPY_HEAP_GUARDS_CUH

#include "gpucopy/fault.cuh"
#include "gpucopy/heap_warp.cuh"

#if defined(GPUCOPY_CHECK) && (defined(__CUDACC__) || defined(GPUCOPY_EMULATED))

namespace gpucopy {
namespace detail {

// The uploaded blocks that a launch may delete, in the order of their addresses.
struct UploadedBlocks {
    struct Block {
        uint64_t start, end;
    };
    const Block* blocks;
    uint64_t count;
};

}  // namespace detail
}  // namespace gpucopy

// The host also takes it as the sign that a module has these checks.
extern "C" {
GPUCOPY_MODULE_GLOBAL gpucopy::detail::UploadedBlocks gpucopy_uploaded;
}

#if GPUCOPY_IN_KERNEL

namespace gpucopy {
namespace detail {
namespace guards {

using warp::Word;

enum : unsigned char { GUARD = 0xfd, POISON = 0xdd };
// The least room that `protect` needs, and the most that it fills.
enum : Word { LEAST = 16, MOST = 128 };

GPUCOPY_DEVICE inline Word repeated(unsigned char byte) { return byte * 0x0101010101010101ull; }

// Follows the first `used` bytes of a heap block with a guard. The block's last word says where that is.
GPUCOPY_DEVICE inline void protect(char* block, Word size, Word used) {
    for (Word i = used; i < size - 8 && i < used + MOST; ++i) warp::store(block + i, char(GUARD));
    warp::store(reinterpret_cast<Word*>(block + size - 8), used ^ repeated(GUARD));
}

// Poisons the uploaded block that starts at `pointer`, if one does, and marks the guard after it.
GPUCOPY_DEVICE inline void delete_uploaded(const void* pointer) {
    const uint64_t address = reinterpret_cast<uintptr_t>(pointer);
    const UploadedBlocks::Block* blocks = gpucopy_uploaded.blocks;
    uint64_t low = 0, high = gpucopy_uploaded.count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (blocks[middle].start < address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == gpucopy_uploaded.count || blocks[low].start != address) return;

    const uint64_t end = blocks[low].end;
    Word* mark = reinterpret_cast<Word*>(((end + 7) & ~uint64_t(7)) + MOST / 2);
    if (warp::compare_exchange(mark, repeated(GUARD), repeated(POISON)) == repeated(POISON)) {
        fail(Fault::DoubleDelete, pointer, 0, 0);
    }
    for (uint64_t byte = address; byte < end; ++byte) warp::store(reinterpret_cast<char*>(byte), char(POISON));
}

}  // namespace guards
}  // namespace detail
}  // namespace gpucopy

#endif
#endif
#endif
