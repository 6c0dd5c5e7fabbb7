// A kernel runs in the host's process, so its crash ends that process. This says where, first.
#ifndef GPUCOPY_EMULATOR_CRASH_H
#define GPUCOPY_EMULATOR_CRASH_H

#include "launch.h"
#include <signal.h>
#include <unistd.h>

namespace gpucopy_emulator {

// Holds the launch of each host thread. A signal handler cannot use `thread_local` in a loaded
// library, whose first use on a thread allocates.
inline pthread_key_t launch_key;

inline Launch* current_launch() { return (Launch*)pthread_getspecific(launch_key); }

inline struct sigaction earlier_actions[NSIG];

inline void describe_crash(const Launch& launch, int signal, const char* address) {
    const char* guard = launch.running->guard;
    char cause[160], text[1024];
    if (signal == SIGFPE) snprintf(cause, sizeof cause, "an integer division by zero, or one that overflows");
    else if (signal == SIGILL || signal == SIGTRAP) snprintf(cause, sizeof cause, "code with no defined meaning, such as a missing `return`");
    else if (address >= guard && address < guard + guard_bytes) snprintf(cause, sizeof cause, "its stack overflowed; recurse less deeply");
    else if (address) snprintf(cause, sizeof cause, "a bad memory access at %p; GPUCOPY_CHECK=1 finds bad indices", address);
    else snprintf(cause, sizeof cause, "a bad memory access through a null or wild pointer");
    const uint3 thread = launch.state.thread, block = launch.state.block;
    snprintf(text, sizeof text, "gpucopy: kernel `%.*s` crashed the emulator in thread (%u, %u, %u) of block (%u, %u, %u): %s\n",
             (int)launch.request.name_length, launch.request.name, thread.x, thread.y, thread.z, block.x, block.y, block.z, cause);
    if (write(STDERR_FILENO, text, strlen(text))) {}
}

inline void on_crash(int signal, siginfo_t* info, void* context) {
    const Launch* launch = current_launch();
    const struct sigaction& earlier = earlier_actions[signal];
    if (launch && launch->running) describe_crash(*launch, signal, (const char*)info->si_addr);
    else if (earlier.sa_handler == SIG_IGN && info->si_code <= 0) return;
    else if (earlier.sa_handler != SIG_DFL && earlier.sa_handler != SIG_IGN)
        return earlier.sa_flags & SA_SIGINFO ? earlier.sa_sigaction(signal, info, context) : earlier.sa_handler(signal);
    ::signal(signal, SIG_DFL);
    raise(signal);
}

inline void watch_for_crashes() {
    pthread_key_create(&launch_key, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_crash;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    for (int signal : signals) sigaction(signal, &action, &earlier_actions[signal]);
}

// While it lives, the handler has a stack to run on even if the kernel's own has overflowed.
class SignalStack {
    stack_t earlier;

public:
    SignalStack(void* memory, size_t bytes) {
        stack_t stack = {};
        stack.ss_sp = memory, stack.ss_size = bytes;
        sigaltstack(&stack, &earlier);
    }

    ~SignalStack() { sigaltstack(&earlier, nullptr); }
};

}  // namespace gpucopy_emulator

#endif
