// A path tracer, lit by a sky and a sun. examples/ray_tracer/reference.rs follows the same paths on the
// CPU, so the two must draw their random numbers in the same order.

constexpr unsigned ALL_LANES = 0xffffffff;
// A pixel's samples are shared between neighbouring lanes, whose rays then mostly visit the same nodes.
constexpr unsigned LANES_PER_PIXEL = 8;
constexpr int BOUNCES = 8;
// Each level of a BVH halves its items, which are counted in 32 bits.
constexpr int BVH_DEPTH = 32;
constexpr float TAU = 6.28318531f, FAR = 1e30f;
// How far a ray starts from the surface that it leaves.
constexpr float CLEARANCE = 3e-4f;

__device__ Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ Vec3 operator*(Vec3 a, Vec3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ Vec3 operator*(Vec3 a, float k) { return {a.x * k, a.y * k, a.z * k}; }
__device__ float dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ Vec3 cross(Vec3 a, Vec3 b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
__device__ Vec3 unit(Vec3 a) { return a * (1 / sqrtf(fmaxf(dot(a, a), 1e-36f))); }
__device__ float lesser(float a, float b) { return a < b ? a : b; }
__device__ float greater(float a, float b) { return a > b ? a : b; }

struct Random {
    uint64_t state;

    // From 0 up to 1.
    __device__ float next() {
        state = state * 6364136223846793005ull + 1442695040888963407ull;
        return ((state ^ state >> 29) * 0xbf58476d1ce4e5b9ull >> 40) / 16777216.0f;
    }

    __device__ Vec3 direction() {
        const float z = 2 * next() - 1, angle = TAU * next(), ring = sqrtf(1 - z * z);
        return {ring * cosf(angle), ring * sinf(angle), z};
    }
};

struct Ray {
    Vec3 origin, direction;
};

// The nearest triangle so far, if there is an `object`. `u` and `v` weigh its second and third corners.
struct Hit {
    float distance = FAR, u, v;
    const Object* object = nullptr;
    uint32_t triangle;
};

// How far along the ray it enters the box; FAR if it misses.
__device__ float entry(const Bounds& box, Vec3 origin, Vec3 inverse) {
    const Vec3 a = (box.low - origin) * inverse, b = (box.high - origin) * inverse;
    const float in = greater(greater(lesser(a.x, b.x), lesser(a.y, b.y)), greater(lesser(a.z, b.z), 0));
    const float out = lesser(lesser(greater(a.x, b.x), greater(a.y, b.y)), greater(a.z, b.z));
    return in <= out * 1.000001f ? in : FAR;
}

// Calls `visit` with each item that may lie nearer than `hit`, nearer boxes first, until it returns true.
template <class Visit> __device__ bool traverse(const Bvh* node, Ray ray, const Hit& hit, Visit visit) {
    const Vec3 inverse{1 / ray.direction.x, 1 / ray.direction.y, 1 / ray.direction.z};
    const Bvh* postponed[BVH_DEPTH];
    for (int waiting = 0;; node = postponed[--waiting]) {
        // Lanes all descend and then all test their leaves, which keeps a warp together.
        while (node && node->is_split()) {
            const Bvh::Split& split = node->as_split();
            const float left = entry(split.bounds[0], ray.origin, inverse);
            const float right = entry(split.bounds[1], ray.origin, inverse);
            if (greater(left, right) < hit.distance) postponed[waiting++] = split.halves[right >= left];
            node = lesser(left, right) < hit.distance ? split.halves[right < left] : nullptr;
            if (!node && waiting) node = postponed[--waiting];
        }
        if (!node) return false;
        for (uint32_t item = node->as_leaf().start; item < node->as_leaf().end; ++item) {
            if (visit(item)) return true;
        }
        if (waiting == 0) return false;
    }
}

// The test of Möller and Trumbore. A degenerate triangle gives NaN or infinity, and so misses.
__device__ bool strike(const Object& object, uint32_t triangle, Ray ray, Hit& hit) {
    const auto& vertices = object.mesh->vertices;
    const auto& corners = object.mesh->triangles[triangle];
    const Vec3 a = vertices[corners[0]].position;
    const Vec3 ab = vertices[corners[1]].position - a, ac = vertices[corners[2]].position - a;
    const Vec3 across = cross(ray.direction, ac), from_a = ray.origin - a, up = cross(from_a, ab);
    const float scale = 1 / dot(ab, across);
    const float u = dot(from_a, across) * scale, v = dot(ray.direction, up) * scale, distance = dot(ac, up) * scale;
    if (!(u >= 0 && v >= 0 && u + v <= 1 && distance > 0 && distance < hit.distance)) return false;
    hit = {distance, u, v, &object, triangle};
    return true;
}

__device__ Hit cast(const Scene* scene, Ray ray, bool any_will_do) {
    Hit hit;
    traverse(&scene->bvh, ray, hit, [&](uint32_t index) {
        const Object& object = scene->objects[index];
        // The direction is scaled too, so distances mean the same in every object.
        const Ray local{(ray.origin - object.position) * (1 / object.scale), ray.direction * (1 / object.scale)};
        return traverse(&object.mesh->bvh, local, hit, [&](uint32_t triangle) {
            return strike(object, triangle, local, hit) && any_will_do;
        });
    });
    return hit;
}

// Both normals face the ray.
struct Surface {
    Vec3 point, flat, normal;
    float u, v;
    bool is_outside;
};

__device__ Surface surface_at(const Hit& hit, Ray ray) {
    const Mesh& mesh = *hit.object->mesh;
    const auto& corners = mesh.triangles[hit.triangle];
    const Vertex &a = mesh.vertices[corners[0]], &b = mesh.vertices[corners[1]], &c = mesh.vertices[corners[2]];
    const float w = 1 - hit.u - hit.v;
    const Vec3 outward = unit(cross(b.position - a.position, c.position - a.position));
    const bool is_outside = dot(outward, ray.direction) < 0;
    const float side = is_outside ? 1 : -1;
    const Vec3 smooth = unit(a.normal * w + b.normal * hit.u + c.normal * hit.v) * side;
    return {ray.origin + ray.direction * hit.distance,
            outward * side,
            dot(smooth, ray.direction) < 0 ? smooth : outward * side,
            a.uv[0] * w + b.uv[0] * hit.u + c.uv[0] * hit.v,
            a.uv[1] * w + b.uv[1] * hit.u + c.uv[1] * hit.v,
            is_outside};
}

__device__ Ray leave(const Surface& surface, Vec3 direction) {
    return {surface.point + surface.flat * (dot(direction, surface.flat) > 0 ? CLEARANCE : -CLEARANCE), unit(direction)};
}

__device__ Vec3 colour_of(const Texture& texture, float u, float v) {
    if (texture.is_plain()) return texture.as_plain()._0;
    if (texture.is_checks()) return texture.as_checks()._0[(int(floorf(u)) ^ int(floorf(v))) & 1];
    const Image& image = *texture.as_image()._0;
    const auto wrap = [](float at, uint32_t size) { return min(uint32_t((at - floorf(at)) * size), size - 1); };
    return image.texels[wrap(v, image.height) * image.width + wrap(u, image.width)];
}

// Schlick's approximation of the share of light that a clear surface reflects.
__device__ float reflectance(float cosine) {
    const float m = 1 - cosine;
    return 0.04f + 0.96f * m * m * m * m * m;
}

// Diffuse surfaces ask the sun for its light themselves, so the ray that leaves one must not count it.
__device__ Vec3 sky_towards(const Sky& sky, Vec3 direction, bool with_sun) {
    const float height = sqrtf(greater(direction.y, 0));
    const Vec3 colour = sky.horizon * (1 - height) + sky.zenith * height;
    return with_sun ? colour + sky.sunlight * (6 * expf(40 * (dot(direction, sky.sun) - 1))) : colour;
}

__device__ Vec3 follow(const Scene* scene, Ray ray, Random& random, uint32_t& rays) {
    const Sky& sky = scene->sky;
    Vec3 light{}, filter{1, 1, 1};
    bool sees_sun = true;
    for (int bounce = 0; bounce < BOUNCES; ++bounce) {
        ++rays;
        const Hit hit = cast(scene, ray, false);
        if (!hit.object) return light + filter * sky_towards(sky, ray.direction, sees_sun);

        const Surface surface = surface_at(hit, ray);
        const Material& material = hit.object->material;
        const float cosine = -dot(ray.direction, surface.normal), chance = random.next();
        const Vec3 scatter = random.direction();
        Vec3 onward = ray.direction + surface.normal * (2 * cosine);
        if (material.is_metal()) {
            filter = filter * material.as_metal().colour;
            onward = onward + scatter * material.as_metal().roughness;
            if (dot(onward, surface.flat) <= 0) break;
        } else if (material.is_glass()) {
            const float ratio = surface.is_outside ? 1 / material.as_glass().index : material.as_glass().index;
            const float bent2 = 1 - ratio * ratio * (1 - cosine * cosine);
            if (bent2 > 0 && chance >= reflectance(lesser(cosine, sqrtf(bent2)))) {
                filter = filter * material.as_glass().tint;
                onward = ray.direction * ratio + surface.normal * (ratio * cosine - sqrtf(bent2));
            }
        } else if (chance >= material.as_paint().gloss * reflectance(cosine)) {
            filter = filter * colour_of(material.as_paint().texture, surface.u, surface.v);
            const Ray to_sun = leave(surface, sky.sun + random.direction() * sky.sun_size);
            const float facing = dot(to_sun.direction, surface.normal);
            if (facing > 0) {
                ++rays;
                if (!cast(scene, to_sun, true).object) light = light + filter * sky.sunlight * facing;
            }
            onward = surface.normal + scatter * 0.999f;
            sees_sun = false;
        }
        ray = leave(surface, onward);
    }
    return light;
}

__device__ Ray through(const Camera& camera, const Film* film, uint32_t pixel, Random& random) {
    const float x = (2 * (pixel % film->width + random.next()) - film->width) / film->height;
    const float y = 1 - 2 * (pixel / film->width + random.next()) / film->height;
    const Vec3 lens = random.direction() * camera.aperture;
    return {camera.eye + lens, unit(camera.forward + camera.right * x + camera.up * y - lens)};
}

// Rolls off the highlights, and encodes for a screen.
__device__ uint8_t develop(float light) {
    const float exposed = light * (light + 0.06f) / (light * (light + 0.42f) + 0.14f);
    return uint8_t(255 * powf(exposed, 1 / 2.2f) + 0.5f);
}

__global__ void render(const Scene* scene, Film* film, uint32_t first_pixel, uint32_t end_pixel, uint32_t samples) {
    const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    const uint32_t pixel = first_pixel + thread / LANES_PER_PIXEL, lane = thread % LANES_PER_PIXEL;
    Vec3 sum{};
    uint32_t rays = 0;
    for (uint32_t sample = lane; pixel < end_pixel && sample < samples; sample += LANES_PER_PIXEL) {
        Random random{uint64_t(sample) << 32 | pixel};
        const Ray ray = through(scene->camera, film, pixel, random);
        sum = sum + follow(scene, ray, random, rays);
    }

    for (int gap = LANES_PER_PIXEL / 2; gap > 0; gap /= 2) {
        sum.x += __shfl_xor_sync(ALL_LANES, sum.x, gap);
        sum.y += __shfl_xor_sync(ALL_LANES, sum.y, gap);
        sum.z += __shfl_xor_sync(ALL_LANES, sum.z, gap);
    }
    if (pixel < end_pixel && lane < 3) {
        film->pixels[pixel][lane] = develop((lane == 0 ? sum.x : lane == 1 ? sum.y : sum.z) / samples);
    }
    for (int gap = 16; gap > 0; gap /= 2) rays += __shfl_xor_sync(ALL_LANES, rays, gap);
    if (threadIdx.x % 32 == 0) atomicAdd(&film->rays, rays);
}
