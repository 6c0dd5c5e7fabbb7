// What the allocator promises of each block: zeros, alignment, and no other owner.

struct Counted {
    GPUCOPY_ALLOCATED
    uint32_t* destroyed;
    __device__ ~Counted() { atomicAdd(destroyed, 1); }
};

struct alignas(128) Wide {
    GPUCOPY_ALLOCATED
    unsigned char bytes[128];
};

struct alignas(1024) Page {
    unsigned char bytes[1024];
};

__device__ uint32_t next_random(uint32_t& state) {
    state = state * 1664525u + 1013904223u;
    return state >> 8;
}

__device__ bool is_aligned(const void* pointer, size_t align) {
    return reinterpret_cast<uintptr_t>(pointer) % align == 0;
}

// Checks that a new block is zeroed and aligned, and then writes its size and a pattern all over it.
__device__ uint32_t* make_block(uint32_t words, uint32_t pattern, Tally* tally) {
    volatile uint32_t* block = gpucopy::alloc<uint32_t>(words);
    if (!is_aligned(const_cast<uint32_t*>(block), words >= 256 ? 256 : 16)) atomicAdd(&tally->misaligned, 1);
    for (uint32_t i = 0; i < words; ++i) {
        if (block[i] != 0) atomicAdd(&tally->not_zeroed, 1);
        block[i] = i == 0 ? words : pattern + (i == 1 ? 0 : i);
    }
    return const_cast<uint32_t*>(block);
}

__device__ void check_and_free(uint32_t* pointer, Tally* tally) {
    if (!pointer) return;
    const volatile uint32_t* block = pointer;
    bool intact = block[0] >= 3 && block[0] <= 2048;
    for (uint32_t i = 2; intact && i < block[0]; ++i) intact = block[i] == block[1] + i;
    if (!intact) atomicAdd(&tally->overwritten, 1);
    gpucopy::free(pointer);
}

// Threads allocate mixed sizes down different branches, and free what other threads allocated.
__global__ void churn(Tally* tally, gpucopy::Slice<uint64_t> exchange, uint32_t rounds) {
    uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x, state = thread * 2654435761u + rounds;
    uint32_t* held = nullptr;
    for (uint32_t round = 0; round < rounds; ++round) {
        uint32_t choice = next_random(state) % 64, pattern = next_random(state);
        if (choice < 24) {
            check_and_free(held, tally);
            held = make_block(6, pattern, tally);
        } else if (choice < 48) {
            uint32_t* block = make_block(3 + pattern % (choice == 47 ? 600 : 40), pattern, tally);
            __threadfence();
            auto* slot = reinterpret_cast<uint32_t**>(&exchange[pattern % exchange.size()]);
            block = atomicExch(slot, block);
            __threadfence();
            check_and_free(block, tally);
        } else {
            for (uint32_t i = 0; i < choice % 3; ++i) check_and_free(make_block(3 + i * 4, pattern, tally), tally);
        }
    }
    check_and_free(held, tally);
    atomicAdd(&tally->finished, 1);
}

// Whole warps delete and allocate one size together.
__global__ void lockstep(Tally* tally, uint32_t rounds) {
    uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t* held = nullptr;
    for (uint32_t round = 0; round < rounds; ++round) {
        if (held && static_cast<volatile uint32_t*>(held)[1] != thread) atomicAdd(&tally->overwritten, 1);
        check_and_free(held, tally);
        held = make_block(6, thread, tally);
    }
    check_and_free(held, tally);
    atomicAdd(&tally->finished, 1);
}

__global__ void fill(Tally* tally) {
    make_block(6, 0, tally);
    atomicAdd(&tally->finished, 1);
}

__global__ void every_size(Tally* tally) {
    for (int pass = 0; pass < 2; ++pass) {
        for (uint32_t words = 3; words <= 2048; words += 1 + words / 64) {
            uint32_t* first = make_block(words, 1, tally);
            uint32_t* second = make_block(words, 2, tally);
            check_and_free(first, tally);
            check_and_free(second, tally);
        }
    }
    tally->finished = gpucopy::alloc<float>(0) == nullptr;
}

__global__ void over_aligned(Tally* tally, uint32_t rounds) {
    for (uint32_t round = 0; round < rounds; ++round) {
        char* odd = gpucopy::alloc<char>(48);
        Wide* one = new Wide;
        Wide* several = new Wide[3];
        Page* page = gpucopy::alloc<Page>(1);
        if (!is_aligned(one, 128) || !is_aligned(several, 128) || !is_aligned(page, 1024)) ++tally->misaligned;
        if (one->bytes[127] || several[2].bytes[127] || page->bytes[1023]) ++tally->not_zeroed;
        one->bytes[127] = several[2].bytes[127] = page->bytes[1023] = 1;
        delete one;
        delete[] several;
        gpucopy::free(page);
        gpucopy::free(odd);
    }
}

__global__ void arrays_with_destructors(Tally* tally, uint32_t rounds) {
    for (uint32_t round = 0; round < rounds; ++round) {
        Counted* array = new Counted[5];
        for (int i = 0; i < 5; ++i) array[i].destroyed = &tally->finished;
        delete[] array;
    }
    delete[] static_cast<Counted*>(nullptr);
    gpucopy::free(nullptr);
}

__global__ void in_place(Tally* tally) { new (tally) Tally{1, 2, 3, 4}; }

__global__ void make_arrays(Arrays* arrays, uint32_t count) {
    arrays->points = new Point[count];
    arrays->weights = gpucopy::alloc<float>(count);
    arrays->count = count;
    for (uint32_t i = 0; i < count; ++i) arrays->points[i].x = arrays->weights[i] = float(i);
}

__global__ void drop_arrays(Arrays* arrays) {
    delete[] arrays->points;
    gpucopy::free(arrays->weights);
    *arrays = Arrays{};
}

class Ring {
public:
    GPUCOPY_ALLOCATED
    __device__ explicit Ring(int size) : size_(size), inner_(size > 1 ? new Ring(size - 1) : nullptr) {}
    __device__ void shrink() {
        delete inner_->inner_;
        inner_->inner_ = nullptr;
    }

private:
    int size_;
    Ring* inner_;
};

__global__ void make_ring(Ring* ring) {
    *ring = Ring(3);
    ring->shrink();
}

// Some lanes allocate, from a free list or not, while the others already wait to shuffle with them.
__global__ void reunite(Tally* tally, uint32_t rounds) {
    uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x, state = thread * 2654435761u + 1;
    uint32_t* held = nullptr;
    for (uint32_t round = 0; round < rounds; ++round) {
        for (uint32_t turns = next_random(state) % 3; turns > 0; --turns) {
            check_and_free(held, tally);
            held = next_random(state) % 4 ? make_block(68, state, tally) : nullptr;
        }
        __syncwarp();
        if (__shfl_xor_sync(0xffffffff, thread + round, 1) != (thread ^ 1) + round) atomicAdd(&tally->overwritten, 1);
    }
    check_and_free(held, tally);
    atomicAdd(&tally->finished, 1);
}
