// One step of a Barnes-Hut simulation, in the order that the kernels run: drift, plant, weigh, sort,
// attract. No thread ever waits for another, so a full heap cannot hang a launch.

constexpr unsigned ALL_LANES = 0xffffffff;
// Space is halved this often. Bodies that are still together are then told apart by their indices,
// so even bodies in one place get an octant each, and no path is longer than 32.
constexpr int SPATIAL_LEVELS = 21;

__device__ size_t thread_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// Reads what another block may have written during this launch, past the SM's own cache.
template <class T> __device__ T fresh(const T& shared) { return *const_cast<const volatile T*>(&shared); }

// Every thread of the block must call it, and thread 0 gets the result. Zero must be neutral.
template <class T, class Combine> __device__ T reduce_block(T value, Combine combine) {
    __shared__ T of_warp[32];
    for (int gap = 16; gap > 0; gap /= 2) value = combine(value, __shfl_xor_sync(ALL_LANES, value, gap));
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (unsigned warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, of_warp[warp]);
    }
    return value;
}

// The octants that lead from the root to one body.
struct Path {
    uint32_t grid[3], index;

    __device__ Path(const Tree* tree, const Body* bodies, uint32_t index) : index(index) {
        for (int axis = 0; axis < 3; ++axis) {
            float scaled = (bodies[index].position[axis] / tree->reach + 1) * (1 << (SPATIAL_LEVELS - 1));
            grid[axis] = min(uint32_t(scaled), (1u << SPATIAL_LEVELS) - 1);
        }
    }

    __device__ int operator[](int depth) const {
        if (depth >= SPATIAL_LEVELS) return index >> 3 * (depth - SPATIAL_LEVELS) & 7;
        int bit = SPATIAL_LEVELS - 1 - depth;
        return (grid[0] >> bit & 1) | (grid[1] >> bit & 1) << 1 | (grid[2] >> bit & 1) << 2;
    }
};

// The first half of a leapfrog step. It also widens the root to hold every body.
__global__ void drift(Tree* tree, gpucopy::Slice<Body> bodies, float dt) {
    float farthest = 0;
    if (thread_index() < bodies.size()) {
        Body& body = bodies[thread_index()];
        for (int axis = 0; axis < 3; ++axis) {
            body.velocity[axis] += body.acceleration[axis] * (dt / 2);
            body.position[axis] += body.velocity[axis] * dt;
            farthest = fmaxf(farthest, fabsf(body.position[axis]));
        }
    }
    farthest = reduce_block(farthest, [](float a, float b) { return fmaxf(a, b); });
    if (threadIdx.x == 0 && farthest >= 1) {
        // With a power of two, the host and the device round a position to the same octant.
        float reach = ldexpf(2, ilogbf(farthest));
        // Positive floats are ordered as their bits are.
        atomicMax(reinterpret_cast<int*>(&tree->reach), __float_as_int(reach));
    }
}

// Inserts every body. An octant's `first` and `cell` each change once, from nothing, by compare-and-swap.
__global__ void plant(Tree* tree, gpucopy::Slice<const Body> bodies) {
    Cell* spare = nullptr;
    for (size_t i = thread_index(); i < bodies.size(); i += size_t(gridDim.x) * blockDim.x) {
        const Path path(tree, bodies.data(), i);
        Cell* cell = tree->root;
        for (int depth = 0;; ++depth) {
            Octant& octant = cell->octants[path[depth]];
            Cell* below = fresh(octant.cell);
            if (!below) {
                uint32_t resident = atomicCAS(&octant.first, 0u, path.index + 1);
                if (resident == 0) break;

                // The octant is taken, so offer it a cell with the resident already inside.
                if (!spare) spare = new Cell();
                Octant& moved = spare->octants[Path(tree, bodies.data(), resident - 1)[depth + 1]];
                moved.first = resident;
                spare->parent = cell;
                __threadfence();
                below = atomicCAS(&octant.cell, nullptr, spare);
                if (below) {
                    moved.first = 0;
                } else {
                    below = spare;
                    spare = nullptr;
                }
            }
            // Pairs with the fence of the thread that made `below`.
            __threadfence();
            cell = below;
        }
    }
    delete spare;
}

// Fills in each octant's mass, centre and count. Every body climbs from its own octant, and only the
// last to arrive at a cell goes on.
__global__ void weigh(Tree* tree, gpucopy::Slice<const Body> bodies) {
    if (thread_index() >= bodies.size()) return;
    const Path path(tree, bodies.data(), thread_index());
    Cell* cell = tree->root;
    int depth = 0;
    while (Cell* below = cell->octants[path[depth]].cell) cell = below, ++depth;

    const Body& body = bodies[path.index];
    PointMass sum{{body.position[0], body.position[1], body.position[2]}, body.mass};
    uint32_t count = 1;
    for (; cell; cell = cell->parent, --depth) {
        cell->octants[path[depth]].total = sum;
        cell->octants[path[depth]].count = count;
        uint32_t occupied = 0;
        for (const Octant& octant : cell->octants) occupied += octant.first != 0;
        __threadfence();
        if (atomicAdd(&cell->weighed, 1u) + 1 < occupied) return;
        __threadfence();

        sum = {}, count = 0;
        for (const Octant& octant : cell->octants) {
            float mass = fresh(octant.total.mass);
            for (int axis = 0; axis < 3; ++axis) sum.centre[axis] += fresh(octant.total.centre[axis]) * mass;
            sum.mass += mass;
            count += fresh(octant.count);
        }
        for (float& coordinate : sum.centre) coordinate /= sum.mass;
    }
}

// Lists the bodies in the tree's order, so that the 32 of a warp are neighbours in space.
__global__ void sort(const Tree* tree, gpucopy::Slice<const Body> bodies, uint32_t* order) {
    if (thread_index() >= bodies.size()) return;
    const Path path(tree, bodies.data(), thread_index());
    uint32_t rank = 0;
    int depth = 0;
    for (const Cell* cell = tree->root; cell; cell = cell->octants[path[depth++]].cell) {
        for (int before = 0; before < path[depth]; ++before) rank += cell->octants[before].count;
    }
    order[rank] = path.index;
}

// The forces, the second half of the leapfrog step, and the total energy.
//
// A warp walks the tree as one, and opens an octant if any of its bodies needs that, so it never
// diverges. Lane `d` remembers which octants are still to be opened at depth `d`: that is the stack.
__global__ void attract(Tree* tree, gpucopy::Slice<Body> bodies, const uint32_t* order, Physics physics, float dt) {
    // Threads past the end must vote too, so they repeat the last body.
    const bool has_body = thread_index() < bodies.size();
    Body& body = bodies[order[has_body ? thread_index() : bodies.size() - 1]];
    const float x = body.position[0], y = body.position[1], z = body.position[2];
    const float softening2 = physics.softening * physics.softening, angle2 = physics.angle * physics.angle;
    float pull[3] = {}, potential = 0;

    const Cell* cell = tree->root;
    const float reach = tree->reach;
    unsigned remembered = 0;
    for (int depth = 0;; ++depth) {
        const float side = reach / (1 << min(depth, SPATIAL_LEVELS - 1));
        unsigned to_open = 0;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const PointMass total = cell->octants[i].total;
            const uint32_t count = cell->octants[i].count;
            if (count == 0) continue;
            const float dx = total.centre[0] - x, dy = total.centre[1] - y, dz = total.centre[2] - z;
            const float distance2 = dx * dx + dy * dy + dz * dz;
            if (count > 1 && __any_sync(ALL_LANES, side * side > angle2 * distance2)) {
                to_open |= 1 << i;
                continue;
            }
            const float inverse = rsqrtf(distance2 + softening2);
            const float strength = total.mass * inverse * inverse * inverse;
            pull[0] += dx * strength, pull[1] += dy * strength, pull[2] += dz * strength;
            potential -= total.mass * inverse;
        }
        while (to_open == 0 && depth > 0) {
            cell = cell->parent;
            to_open = __shfl_sync(ALL_LANES, remembered, --depth);
        }
        if (to_open == 0) break;
        if (int(threadIdx.x % 32) == depth) remembered = to_open & (to_open - 1);
        cell = cell->octants[__ffs(to_open) - 1].cell;
    }

    double energy = 0;
    if (has_body) {
        float speed2 = 0;
        for (int axis = 0; axis < 3; ++axis) {
            body.acceleration[axis] = pull[axis];
            body.velocity[axis] += pull[axis] * (dt / 2);
            speed2 += body.velocity[axis] * body.velocity[axis];
        }
        // The walk met the body itself, which adds no force but some potential.
        energy = body.mass * (speed2 + potential + body.mass / physics.softening) / 2;
    }
    energy = reduce_block(energy, [](double a, double b) { return a + b; });
    if (threadIdx.x == 0) atomicAdd(&tree->energy, energy);
}
