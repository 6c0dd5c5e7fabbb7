// One kernel for each crate whose types gpucopy knows. Each runs in one thread.

template <class A, class B> constexpr bool same = gpucopy::detail::Same<A, B>::value;

static_assert(same<decltype(Graphics::uv), float2> && same<decltype(Graphics::normal), float3>);
static_assert(same<decltype(Graphics::wide), float4> && same<decltype(Graphics::turn), float4>);
static_assert(same<decltype(Algebra::point), float3> && same<decltype(Algebra::turn), float4>);
static_assert(same<decltype(Numbers::single), float2> && same<decltype(Numbers::precise), double2>);

__global__ void graphics(Graphics* g, glam::Mat4 by) {
    for (float4& point : g->points) {
        point.x = point.x * by.x_axis.x + by.w_axis.x;
        point.y = point.y * by.y_axis.y + by.w_axis.y;
    }
    g->uv.y = g->normal.z + g->turn.w;
    g->wide = make_float4(g->wide.z, g->wide.w, g->place.translation.y, 99);
    g->place.matrix3.y_axis.x = g->precise.w;
    g->flat.y_axis.x = *g->cells.find(make_int2(1, -2));
}

__global__ void algebra(Algebra* a) {
    a->point.z = a->turn.w + a->fixed(0, 2);
    a->fixed(1, 0) = a->five(4);
    for (size_t row = 0; row < a->matrix.rows; ++row) {
        for (size_t col = 0; col < a->matrix.cols; ++col) a->column(row) += a->matrix(row, col);
    }
}

__global__ void reshape(nalgebra::DMatrix<float>* matrix, size_t rows, size_t cols) {
    matrix->rows = rows;
    matrix->cols = cols;
}

__global__ void numbers(Numbers* n) {
    for (__half& h : n->halves) h = __float2half(2 * __half2float(h));
    n->single = make_float2(-n->single.y, n->single.x);
    n->precise.y = __half2float(n->small.y);
}

__global__ void label(ndarray::Array<int32_t, 3>* array) {
    for (size_t i = 0; i < array->shape[0]; ++i) {
        for (size_t j = 0; j < array->shape[1]; ++j) {
            for (size_t k = 0; k < array->shape[2]; ++k) (*array)(i, j, k) -= 100 * i + 10 * j + k;
        }
    }
}

__global__ void lengthen(ndarray::Array<int32_t, 3>* array) { array->shape[1] += 1; }

__global__ void append(gpucopy::Slice<gpucopy::Vec<uint16_t>> rows) {
    for (auto& row : rows) row.push_back(row.size());
}

__global__ void stock(Stock* s) {
    uint32_t place = 0;
    for (auto& entry : s->counts) entry.value = 10 * entry.value + place++;
    *s->counts.find("apple") += 1000 * s->seen.contains(3) + 2000 * s->seen.contains(4) + 100 * s->seen.entries[0];
    if (s->counts.find("plum")) s->counts.entries[0].value = 0;
}

__global__ void repeat(Stock* s) { s->seen.entries[1] = s->seen.entries[0]; }

struct Sample { float level; uint32_t count; };

__global__ void pods(Pods* p) {
    for (auto& sample : p->samples) sample.as<Sample>().count += p->step.as<Sample>().count + p->other.bytes[0];
}
