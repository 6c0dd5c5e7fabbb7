// Uses each generated form by the name and type that the manual gives it.
#include "zoo.cuh"

using gpucopy::Option;
using gpucopy::Slice;
using gpucopy::Vec;

#define HAS_TYPE(member, ...) static_assert(gpucopy::detail::Same<decltype(member), __VA_ARGS__>::value, #member)

HAS_TYPE(Zoo::numbers._8, size_t);
HAS_TYPE(Zoo::others._1, char32_t);
HAS_TYPE(Zoo::others._6, gpucopy::Range<uint32_t>);
HAS_TYPE(Zoo::cells, gpucopy::Tuple<uint8_t, Vec<uint8_t>, float, Pixel, uint64_t>);
HAS_TYPE(Zoo::options._2, Option<Pixel[2]>);
HAS_TYPE(Zoo::generics._1, Matrix<size_t, 2>);
HAS_TYPE(Zoo::generics._4, Flagged<true, U'x', -1>);
HAS_TYPE(Zoo::mesh, geo::v1::Mesh);
HAS_TYPE(Arrays::grid, float[2][3]);
HAS_TYPE(Arrays::boxed, uint8_t (*)[4]);
HAS_TYPE(Arrays::boxes, uint8_t* [4]);
HAS_TYPE(Arrays::fixed, uint8_t* const (*)[2]);
HAS_TYPE(Pointers::counted, float*);
HAS_TYPE(Pointers::rows, float**);
HAS_TYPE(Pointers::constant, const Pixel*);
HAS_TYPE(Pointers::table, Vec<const uint32_t>);
HAS_TYPE(Pointers::maybe, const Pixel*);
HAS_TYPE(Pointers::handle, void*);
HAS_TYPE(Pointers::name, Vec<char>);
HAS_TYPE(Pointers::queue, Vec<uint8_t>);
HAS_TYPE(Pointers::text, Slice<char>);
HAS_TYPE(Pointers::shared, Slice<double>);
HAS_TYPE(Pointers::borrowed, Slice<const uint8_t>);
HAS_TYPE(Pointers::lent, Slice<uint8_t>);
HAS_TYPE(Pointers::label, Slice<const char>);
HAS_TYPE(Pointers::one, const Pixel*);
HAS_TYPE(Pointers::strong, Pixel*);
HAS_TYPE(Pointers::weak, Pixel*);
HAS_TYPE(Pointers::link, Pixel*);
HAS_TYPE(Pointers::scratch, Slice<float>);
HAS_TYPE(Maps::units, gpucopy::Set<uint8_t>);
HAS_TYPE(Maps::fixed, gpucopy::Map<int32_t, const uint8_t[2]>);
HAS_TYPE(Names::class_, uint8_t);
HAS_TYPE(Names::new__, uint8_t);
HAS_TYPE(Names::struct_, uint8_t);
HAS_TYPE(List::first.next, List::Element*);

static_assert(static_cast<int>(Color::Green) == 200 && sizeof(Color) == 1, "");
static_assert(static_cast<int64_t>(Extremes::Least) < 0 && ~static_cast<uint64_t>(Huge::Most) == 0, "");
static_assert(alignof(Aligned) == 64 && sizeof(Wide) == 16, "");
static_assert(__is_trivial(Zoo) && __is_aggregate(Zoo) && __is_aggregate(Figure), "");

template <class T, size_t N> GPUCOPY_DEVICE T last(const Matrix<T, N>& matrix) { return matrix.cells[N - 1]; }

#ifdef __CUDACC__
__constant__ Maps constant_maps;
__global__
#endif
void visit(Zoo* zoo) {
    zoo->numbers._10 = last(zoo->generics._0) + last(zoo->generics._1) + last(zoo->generics._2) + zoo->mesh.red();
    zoo->others._6 = {1, 2};
    zoo->options._2 = Option<Pixel[2]>::some({{1, 2, 3}, {4, 5, 6}});
    zoo->options._3.set();
    zoo->enums._4 = Figure::make_circle({1, 2}, zoo->options._1->value_or(3));
    zoo->enums._5 = Either<uint8_t, Figure>::make_right(Figure::make_pixel({1, 2, 3}));
    zoo->enums._6 = zoo->enums._6.is_int() ? Awkward::make_tag(zoo->enums._6.int_._0) : Awkward::make_default();
    zoo->expression = Expression::make_sum(new Sum{{zoo->expression, Expression::make_number(1)}});
    zoo->list.first.next = new List::Element();
    zoo->aligned.push_back({1});
    zoo->empties.resize(3);
    zoo->arrays.rows.push_back({1, 2, 3});
    zoo->arrays.rows.atomic_push_back({1, 2, 3});
    zoo->pointers.name = gpucopy::join(zoo->pointers.label, "-", zoo->pointers.text, zoo->pointers.cow);

    Maps& maps = zoo->maps;
    zoo->others._0 = maps.by_number.contains(1) && maps.by_name.find("a") && maps.by_pixel.contains({1, 2, 3}) &&
                     maps.by_key.contains(Key::make_nothing()) && maps.pairs.contains({1, 2}) &&
                     maps.wide_pairs.contains({1, 2}) && maps.colors.contains(Color::Red) && maps.fixed.find(1);

#ifdef __CUDACC__
    zoo->numbers._6 = constant_maps.by_name.contains(zoo->pointers.name);
    atomicAdd(&zoo->numbers._6, 1);
    atomicAdd(&zoo->numbers._7, -1);
    atomicAdd(&zoo->numbers._8, zoo->pointers.name.size());
    atomicSub(&zoo->numbers._6, 1);
    atomicMin(&zoo->numbers._9, -1);
    atomicMax(&zoo->numbers._8, 1);
    atomicOr(&zoo->numbers._7, 1);
    atomicCAS(&zoo->numbers._7, 1, atomicExch(&zoo->numbers._8, 2));
#endif
}
