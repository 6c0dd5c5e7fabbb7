// The allocator. New blocks come off the top of a segment, which the host has zeroed; deleted ones
// wait in a pool for their size class. heap/control.rs writes the same structures, and
// mirror/heap.rs cuts blocks in the same way.
#ifndef GPUCOPY_HEAP_BLOCKS_CUH
#define GPUCOPY_HEAP_BLOCKS_CUH

#include "gpucopy/fault.cuh"
#include "gpucopy/heap_guards.cuh"
#include "gpucopy/heap_warp.cuh"

#if GPUCOPY_IN_KERNEL

namespace gpucopy {
namespace detail {

struct Heap {
    using Word = warp::Word;
    using Team = warp::Team;

    static constexpr unsigned GRANULE = 16;
    static constexpr unsigned MAX_SEGMENTS = 64;
    static constexpr unsigned CLASSES = 128;
    static constexpr Word MAX_BLOCK = Word(1) << 36;
    // Small blocks are the ones that a whole card deletes at once, so they get more lists.
    static constexpr unsigned SMALL_CLASSES = 16, SMALL_LISTS = 1024, LARGE_LISTS = 64;
    static constexpr unsigned DELETED = 0x80;
    static constexpr Word POISON = 0xddddddddddddddddull;

    // `size` bytes of blocks, and then a mark for each granule: the size class of the block that
    // starts there, or 0, and the DELETED bit. A block's number is that of its first granule,
    // counted from 1 across the segments, so lists survive a copy of the heap.
    struct Segment {
        char* data;
        Word size;
        Word first_number;

        GPUCOPY_DEVICE unsigned char* marks() const { return reinterpret_cast<unsigned char*>(data + size); }
        GPUCOPY_DEVICE bool has(unsigned number) const { return number - first_number < size / GRANULE; }
    };

    // Threads take consecutive tickets, and each run of 32 tickets belongs to the next list in
    // turn. That spreads the load, and tells a taker which list has a block for it.
    struct alignas(128) Pool {
        Word available;  // Signed: below zero while a taker is giving back what it could not have.
        Word given, taken;
    };

    // Only the host writes these.
    Word segment_count;
    Word capacity;
    Segment segments[MAX_SEGMENTS];
    Word padding[62];

    // All zeros in an empty heap.
    Word tops[MAX_SEGMENTS];
    Word first_with_room;
    Pool pools[CLASSES];
    // The first block's number in the low half; in the high half a count of changes, against ABA.
    Word lists[SMALL_CLASSES * SMALL_LISTS + (CLASSES - SMALL_CLASSES) * LARGE_LISTS];

    // Classes 1 to 8 step by a granule; after that there are four to each doubling.
    GPUCOPY_DEVICE static unsigned class_of(Word bytes) {
        if (bytes <= 128) return bytes ? unsigned(bytes + GRANULE - 1) / GRANULE : 1;
        unsigned bit = warp::highest_bit(bytes - 1);
        return 4 * (bit - 6) + unsigned((bytes - 1) >> (bit - 2)) + 1;
    }

    GPUCOPY_DEVICE static Word size_of(unsigned size_class) {
        if (size_class <= 8) return size_class * GRANULE;
        return Word((size_class - 1) % 4 + 5) << ((size_class - 1) / 4 + 3);
    }

    GPUCOPY_DEVICE static Word alignment_of(Word block_size) { return block_size >= 1024 ? 256 : GRANULE; }

    // Zeroed memory, or null if there is no room.
    GPUCOPY_DEVICE char* allocate(Word bytes, Word align) {
        if (bytes > MAX_BLOCK) return nullptr;
#ifdef GPUCOPY_CHECK
        const Word asked = bytes;
        bytes += guards::LEAST;
#endif
        if (align > alignment_of(bytes)) bytes += align - GRANULE;
        unsigned size_class = class_of(bytes);

        Team team = Team::gather(size_class);
        Word reused = 0, segment = 0;
        if (team.rank() == 0) {
            segment = warp::load(&first_with_room);
            reused = reserve(pools[size_class], team.size());
        }
        reused = team.from_first(reused);
        bool reuses = team.rank() < reused;
        if (reused) {
            segment = team.from_first(segment);
            team = team.split(reuses);
        }
        char* block = reuses ? take(team, size_class) : carve(team, size_class, unsigned(segment));
        // What is left of the team stays together, and so is one team at its next call too.
        team.sync();
        if (!block) return nullptr;
        Word skip = -reinterpret_cast<uintptr_t>(block) & (align - 1);
#ifdef GPUCOPY_CHECK
        guards::protect(block, size_of(size_class), skip + asked);
#endif
        return block + skip;
    }

    // Does nothing with memory from elsewhere, such as an uploaded node.
    GPUCOPY_DEVICE void release(const void* pointer) {
        const Segment* segment = segment_at(pointer);
        if (!segment) return;
        Word granule = Word(static_cast<const char*>(pointer) - segment->data) / GRANULE;
        // An over-aligned object starts some way into its block.
        while (granule && warp::load(segment->marks() + granule) == 0) --granule;

        unsigned shift = 8 * unsigned(granule % 4);
        unsigned* word = reinterpret_cast<unsigned*>(segment->marks()) + granule / 4;
        unsigned mark = (warp::set_bits(word, DELETED << shift) >> shift) & 0xff;
        if (mark == 0 || (mark & DELETED)) fail(Fault::DoubleDelete, pointer, 0, 0);

        Word* block = reinterpret_cast<Word*>(segment->data + granule * GRANULE);
#ifdef GPUCOPY_CHECK
        for (Word i = 1; i < size_of(mark) / 8; ++i) warp::store(block + i, POISON);
#endif
        // The key differs from that in `allocate`, whose threads can meet these if `gather` is not inlined.
        give(Team::gather(mark | DELETED), mark, block, unsigned(segment->first_number + granule));
    }

private:
    static constexpr Word NO_ROOM = ~Word(0);

    GPUCOPY_DEVICE const Segment* segment_at(const void* pointer) const {
        for (unsigned i = unsigned(segment_count); i--;) {
            Word offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(segments[i].data);
            if (offset < segments[i].size) return segments + i;
        }
        return nullptr;
    }

    // Makes `segment` the one that has this block, if any does. Every fence empties L1, so the
    // caller keeps it in registers from one block of a list to the next.
    GPUCOPY_DEVICE bool find_segment(unsigned number, Segment& segment) const {
        if (segment.has(number)) return true;
        for (unsigned i = unsigned(segment_count); i--;) {
            if ((segment = segments[i]).has(number)) return true;
        }
        return false;
    }

    // Waits out an overshoot, without adding to it.
    GPUCOPY_DEVICE bool has_room(unsigned segment, Word bytes) const {
        Word top;
        while ((top = warp::load(tops + segment)) > segments[segment].size) warp::pause();
        return top + bytes <= segments[segment].size;
    }

    // Moves a segment's top up by `bytes`, and returns where it was.
    GPUCOPY_DEVICE Word raise_top(unsigned segment, Word bytes) {
        Word size = segments[segment].size;
        if (bytes > size) return NO_ROOM;
        for (;;) {
            Word top = warp::add(tops + segment, bytes);
            if (top + bytes <= size) return top;
            // The first to overshoot puts the top back, which also undoes all who came after it.
            if (top <= size) {
                warp::exchange(tops + segment, top);
                return NO_ROOM;
            }
            if (!has_room(segment, bytes)) return NO_ROOM;
        }
    }

    // New blocks for a team, side by side, for one atomic. The first member supplies `segment`.
    GPUCOPY_DEVICE char* carve(Team team, unsigned size_class, unsigned segment) {
        Word size = size_of(size_class), slack = alignment_of(size) - GRANULE;
        Word top = NO_ROOM;
        if (team.rank() == 0) {
            Word bytes = team.size() * size + slack;
            for (; segment < segment_count; ++segment) {
                if ((top = raise_top(segment, bytes)) != NO_ROOM) break;
                if (bytes <= 4096 && segment + 1 < segment_count) warp::store(&first_with_room, segment + 1);
            }
        }
        top = team.from_first(top);
        segment = unsigned(team.from_first(segment));

        Word skip = team.rank() * size;
        if (top == NO_ROOM) {
            // The heap is full only when no segment has room for this one block.
            skip = 0;
            for (segment = 0; segment < segment_count; ++segment) {
                if (has_room(segment, size + slack) && (top = raise_top(segment, size + slack)) != NO_ROOM) break;
            }
            if (top == NO_ROOM) return nullptr;
        }
        Word offset = ((top + slack) & ~(slack + GRANULE - 1)) + skip;
        warp::store(segments[segment].marks() + offset / GRANULE, static_cast<unsigned char>(size_class));
        return segments[segment].data + offset;
    }

    // Claims up to `wanted` of a pool's blocks, and returns how many.
    GPUCOPY_DEVICE static Word reserve(Pool& pool, Word wanted) {
        if (static_cast<long long>(warp::load(&pool.available)) <= 0) return 0;
        Word available = warp::add(&pool.available, -wanted);
        if (static_cast<long long>(available) < 0) available = 0;
        if (available >= wanted) return wanted;
        warp::add(&pool.available, wanted - available);
        return available;
    }

    // Draws a ticket for each member, narrows `team` to those who share a list, and returns it.
    GPUCOPY_DEVICE Word* draw_list(Team& team, unsigned size_class, Word* tickets) {
        Word first = team.rank() == 0 ? warp::add(tickets, team.size()) : 0;
        unsigned run = unsigned((team.from_first(first) + team.rank()) / 32);
        team = team.split(run);
        if (size_class < SMALL_CLASSES) return lists + size_class * SMALL_LISTS + run % SMALL_LISTS;
        return lists + SMALL_CLASSES * SMALL_LISTS + (size_class - SMALL_CLASSES) * LARGE_LISTS + run % LARGE_LISTS;
    }

    // A deleted block's first word: the next block's number, and a seal that a stray write breaks.
    GPUCOPY_DEVICE static Word link(unsigned from, unsigned to) {
        return Word((from * 0x9e3779b1u) ^ to ^ 0xdddddddd) << 32 | to;
    }

    GPUCOPY_DEVICE static Word changed(Word head, unsigned first) { return ((head >> 32) + 1) << 32 | first; }

    // Chains a team's blocks together, and puts the chain on a list.
    GPUCOPY_DEVICE void give(Team team, unsigned size_class, Word* block, unsigned number) {
        Pool& pool = pools[size_class];
        Word* list = draw_list(team, size_class, &pool.given);
        unsigned previous = team.from_previous(number), last = team.from_last(number);
        if (team.rank() != 0) warp::store(block, link(number, previous));
        // The first member's fence then covers what all of them wrote.
        team.sync();
        if (team.rank() == 0) {
            for (Word head = warp::load(list);;) {
                warp::store(block, link(number, unsigned(head)));
                warp::fence();
                Word found = warp::compare_exchange(list, head, changed(head, last));
                if (found == head) break;
                head = found;
            }
            warp::add(&pool.available, team.size());
        }
        // Lest the others run ahead to a `new` that could have had these blocks.
        team.sync();
    }

    // A deleted block for each member, which narrows `team`. `reserve` has made sure that they are on their way.
    GPUCOPY_DEVICE char* take(Team& team, unsigned size_class) {
        Word* list = draw_list(team, size_class, &pools[size_class].taken);
        Word* mine = nullptr;
        unsigned char* mark = nullptr;
        while (!try_take(team, list, mine, mark)) warp::pause();
        // Orders the writes below after the last owner's.
        team.sync();

        Word size = size_of(size_class);
#ifdef GPUCOPY_CHECK
        for (Word i = 1; i < size / 8; ++i) {
            if (warp::load(mine + i) != POISON) fail(Fault::WriteAfterDelete, mine + i, 0, 0);
        }
#endif
        char* block = reinterpret_cast<char*>(mine);
        warp::store(mark, static_cast<unsigned char>(size_class));
        warp::zero(block, size);
        return block;
    }

    // The members walk the list together, and each keeps the block at its own rank. Another team may
    // take those blocks and write to them meanwhile, so nothing read counts unless the head is unchanged.
    GPUCOPY_DEVICE bool try_take(Team team, Word* list, Word*& mine, unsigned char*& mark) {
        Word head = 0;
        if (team.rank() == 0) {
            head = warp::load(list);
            warp::fence();
        }
        head = team.from_first(head);
        team.sync();

        unsigned number = unsigned(head), walked = 0;
        Word* block = nullptr;
        Segment segment = {};
        for (; walked < team.size() && number != 0 && find_segment(number, segment); ++walked) {
            Word granule = number - segment.first_number;
            block = reinterpret_cast<Word*>(segment.data + granule * GRANULE);
            Word word = warp::load(block);
            if (word != link(number, unsigned(word))) break;
            if (walked == team.rank()) mine = block, mark = segment.marks() + granule;
            number = unsigned(word);
        }
        if (!team.all(walked == team.size())) {
            if (team.all(number == 0)) return false;
            warp::fence();
            if (team.all(warp::load(list) == head)) fail(Fault::WriteAfterDelete, block, 0, 0);
            return false;
        }
        team.sync();
        Word found = 0;
        if (team.rank() == 0) {
            warp::fence();
            found = warp::compare_exchange(list, head, changed(head, number));
        }
        return team.from_first(found) == head;
    }
};

static_assert(sizeof(Heap) == 207488, "heap/control.rs has this size");

}  // namespace detail
}  // namespace gpucopy

#endif
#endif
