// <stddef.h> for NVRTC, which declares size_t, ptrdiff_t and NULL by itself.
#ifndef offsetof
#define offsetof(T, member) ((size_t)__INTADDR__(&((T*)0)->member))
#endif
