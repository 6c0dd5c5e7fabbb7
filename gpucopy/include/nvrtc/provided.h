// Stands in for a header whose device-side contents the compiler declares by itself: <stdio.h> for
// printf, <stdlib.h> for malloc and free, <assert.h>, <new>, <cuda_runtime.h> and the like.
#include <stddef.h>
