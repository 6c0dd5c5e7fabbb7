// The part of the emulator that all modules share. It is compiled once, with optimisation, and
// stays loaded.
#include "crash.h"
#include <stdlib.h>

namespace gpucopy_emulator {
namespace {

// Memory from a kernel's `malloc` outlives the kernel, as on a GPU. The list keeps it reachable,
// so that leak checkers blame only the host.
struct alignas(16) Piece { Piece *before, *after; };
Piece pieces = {&pieces, &pieces};
pthread_mutex_t pieces_lock = PTHREAD_MUTEX_INITIALIZER;

void* allocate(size_t bytes) {
    Piece* piece = bytes >> 48 ? nullptr : (Piece*)malloc(sizeof(Piece) + bytes);
    if (!piece) return nullptr;
    memset(piece + 1, 0xcd, bytes);
    pthread_mutex_lock(&pieces_lock);
    *piece = {&pieces, pieces.after};
    pieces.after = pieces.after->before = piece;
    pthread_mutex_unlock(&pieces_lock);
    return piece + 1;
}

void release(void* memory) {
    if (!memory) return;
    Piece* piece = (Piece*)memory - 1;
    pthread_mutex_lock(&pieces_lock);
    piece->before->after = piece->after, piece->after->before = piece->before;
    pthread_mutex_unlock(&pieces_lock);
    free(piece);
}

const Services services = {
    [](Wait wait, Site site, unsigned mask, Bits value, unsigned source) { return current_launch()->wait(wait, site, mask, value, source); },
    [] { current_launch()->exit(); },
    [](const char* what, const char* detail, Site site) { current_launch()->fail(what, detail, site); },
    allocate,
    release,
};

// Too large for the stack of a host thread that may have little.
struct Workspace {
    Waiter waiters[1024];
    char signal_stack[64 << 10];
};

}  // namespace

// Runs a launch of at most 1,024 threads a block. False if it failed, with the reason in `error`.
extern "C" __attribute__((visibility("default"))) bool gpucopy_emulator_run(const Request* request) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_crashes);
    Workspace* workspace = (Workspace*)malloc(sizeof(Workspace));
    if (!workspace) return snprintf(request->error, request->error_capacity, "found the host out of memory"), false;
    bool succeeded;
    {
        SignalStack signal_stack(workspace->signal_stack, sizeof workspace->signal_stack);
        Launch launch(*request, workspace->waiters, [] { current_launch()->run_threads(); });
        request->state->services = &services;
        pthread_setspecific(launch_key, &launch);
        succeeded = launch.run();
        pthread_setspecific(launch_key, nullptr);
    }
    free(workspace);
    fflush(stdout);
    return succeeded;
}

}  // namespace gpucopy_emulator
