// Calls a kernel with its arguments given as CUDA's driver takes them: a pointer to the bytes of each.
#ifndef GPUCOPY_EMULATOR_ENTRY_CUH
#define GPUCOPY_EMULATOR_ENTRY_CUH

namespace gpucopy_emulator {

// The host's bytes need not be aligned, and `T` need not have a default constructor.
template <class T> struct Argument {
    alignas(T) unsigned char bytes[sizeof(T)];
    explicit Argument(const void* from) { __builtin_memcpy(bytes, from, sizeof bytes); }
    T&& value() { return static_cast<T&&>(*reinterpret_cast<T*>(bytes)); }
};

template <size_t... I, class... A> void call(void (*kernel)(A...), const void* const* parameters) {
    if constexpr (sizeof...(I) < sizeof...(A)) call<I..., sizeof...(I)>(kernel, parameters);
    else kernel(Argument<A>(parameters[I]).value()...);
}

}  // namespace gpucopy_emulator

// Defines the entry point `symbol` of the kernel that the rest names.
#define GPUCOPY_EMULATED_ENTRY(symbol, ...) \
    extern "C" void symbol(const void* const* gpucopy_parameters) { gpucopy_emulator::call(&__VA_ARGS__, gpucopy_parameters); }

#endif
