#include <pthread.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <mutex>

#include "cpu_backend/runtime/system.h"

namespace zluda::cpu::system {
namespace {

constexpr int fault_signals[] = {SIGSEGV, SIGBUS};
struct sigaction earlier_actions[std::size(fault_signals)];

/// A fault is handled on a stack of its own, because a kernel's has little to spare.
struct FaultTarget {
    FaultHandler handler = nullptr;
    void* argument = nullptr;
    Pages stack{256 << 10};
    stack_t earlier_stack{};

    FaultTarget();
    ~FaultTarget();
};

// A key, unlike a thread_local of a loaded library, can be read in any thread's signal handler without allocating.
pthread_key_t target_key;

FaultTarget::FaultTarget() {
    const stack_t description{.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
    sigaltstack(&description, &earlier_stack);
    pthread_setspecific(target_key, this);
}

FaultTarget::~FaultTarget() {
    pthread_setspecific(target_key, nullptr);
    sigaltstack(&earlier_stack, nullptr);
}

void on_fault(int signal, siginfo_t* info, void* context) {
    const auto* target = static_cast<FaultTarget*>(pthread_getspecific(target_key));
    const bool was_sent = info->si_code <= 0;
    if (target && target->handler && !was_sent) {
        sigset_t blocked;
        sigemptyset(&blocked);
        sigaddset(&blocked, signal);
        pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
        target->handler(target->argument, reinterpret_cast<uint64_t>(info->si_addr), info->si_code != SI_KERNEL);
    }
    const struct sigaction& earlier = earlier_actions[signal == SIGSEGV ? 0 : 1];
    if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN || (earlier.sa_flags & SA_RESETHAND)) {
        // The access runs again, and meets the program's own action.
        sigaction(signal, &earlier, nullptr);
        if (was_sent) raise(signal);
    } else if (earlier.sa_flags & SA_SIGINFO) {
        earlier.sa_sigaction(signal, info, context);
    } else {
        earlier.sa_handler(signal);
    }
}

void install_fault_actions() {
    pthread_key_create(&target_key, nullptr);
    for (size_t index = 0; index < std::size(fault_signals); ++index) {
        sigaction(fault_signals[index], nullptr, &earlier_actions[index]);
        struct sigaction action = earlier_actions[index];
        action.sa_sigaction = on_fault;
        action.sa_flags = SA_SIGINFO | SA_ONSTACK | (action.sa_flags & (SA_NODEFER | SA_RESTART));
        sigaction(fault_signals[index], &action, nullptr);
    }
}

}  // namespace

int process_id() { return getpid(); }

void prepare_thread(const char* name) {
    pthread_setname_np(pthread_self(), name);
    std::fesetenv(FE_DFL_ENV);
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF}) sigdelset(&blocked, signal);
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

void set_fault_handler(FaultHandler handler, void* argument) {
    static std::once_flag installed;
    std::call_once(installed, install_fault_actions);
    thread_local FaultTarget target;
    target.handler = handler;
    target.argument = argument;
}

}  // namespace zluda::cpu::system
