// Stacks, and the switch between them. A CUDA thread that waits keeps its stack, and the next
// thread starts on another. `swapcontext` would do, but it makes two system calls at each switch.
#ifndef GPUCOPY_EMULATOR_FIBER_H
#define GPUCOPY_EMULATOR_FIBER_H

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

// Pushes the registers that a call must keep, stores the stack pointer in `*from`, and returns
// on the stack `to`.
extern "C" __attribute__((visibility("hidden"))) void gpucopy_switch(void** from, void* to);

#if defined(__x86_64__)
asm(R"(
    .pushsection .text
gpucopy_switch:
    pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
    ret
    .popsection
)");
#elif defined(__aarch64__)
asm(R"(
    .pushsection .text
    .balign 4
gpucopy_switch:
    stp x29, x30, [sp, #-160]!
    stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]
    stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]
    stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]
    ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]
    ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
    ldp x29, x30, [sp], #160
    ret
    .popsection
)");
#else
#error "the emulator runs kernels only on x86-64 and AArch64"
#endif

namespace gpucopy_emulator {

#if defined(__x86_64__)
constexpr int frame_words = 8, return_word = 6;
#else
constexpr int frame_words = 20, return_word = 1;
#endif

// Twice the local memory that CUDA allows a thread. Only the pages that are used cost anything.
constexpr size_t stack_bytes = 1 << 20;
constexpr size_t guard_bytes = 64 << 10;

// Valgrind takes a jump to a stack that it does not know for a huge frame. Outside valgrind these
// instructions do nothing.
inline void tell_valgrind_of_stack(char* low, char* high) {
    volatile size_t request[6] = {0x1501, (size_t)low, (size_t)high, 0, 0, 0};
#if defined(__x86_64__)
    size_t answer = 0;
    asm volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                 : "+d"(answer) : "a"(request) : "cc", "memory");
#else
    asm volatile("mov x4, %0; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61;"
                 "orr x10, x10, x10" : : "r"(request) : "x3", "x4", "cc", "memory");
#endif
}

// Sits at the top of its own stack.
struct alignas(16) Fiber {
    Fiber* next;
    void* stack_pointer;
    char* guard;

    // Has the next switch to this fiber call `entry`, which must not return.
    void restart(void (*entry)()) {
        void** frame = (void**)this - frame_words;
        for (int word = 0; word < frame_words; word++) frame[word] = nullptr;
        frame[return_word] = (void*)entry;
        stack_pointer = frame;
    }
};

// The fibers of one launch. They come from, and go back to, a list that the process keeps.
class Fibers {
    static inline pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static inline Fiber* kept = nullptr;
    static inline unsigned made = 0;
    Fiber* idle = nullptr;

    static Fiber* make() {
        const size_t bytes = guard_bytes + stack_bytes;
        void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (mapping == MAP_FAILED) return nullptr;
        char* low = (char*)mapping;
        if (mprotect(low, guard_bytes, PROT_NONE) != 0) return munmap(low, bytes), nullptr;
        tell_valgrind_of_stack(low + guard_bytes, low + bytes);
        // Tops at one offset in their pages would all share a few cache sets.
        Fiber* fiber = (Fiber*)(low + bytes - made++ % 16 * 192) - 1;
        fiber->guard = low;
        return fiber;
    }

public:
    // Null if the host has no memory for another.
    Fiber* take() {
        Fiber* fiber = idle;
        if (fiber) return idle = fiber->next, fiber;
        pthread_mutex_lock(&lock);
        fiber = kept;
        if (fiber) kept = fiber->next; else fiber = make();
        pthread_mutex_unlock(&lock);
        return fiber;
    }

    void put(Fiber* fiber) { fiber->next = idle, idle = fiber; }

    ~Fibers() {
        pthread_mutex_lock(&lock);
        while (Fiber* fiber = idle) idle = fiber->next, fiber->next = kept, kept = fiber;
        pthread_mutex_unlock(&lock);
    }
};

}  // namespace gpucopy_emulator

#endif
