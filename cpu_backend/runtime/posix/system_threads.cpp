#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <mutex>
#include <utility>

#include "cpu_backend/runtime/faulting_instruction.h"
#include "cpu_backend/runtime/system.h"

namespace zluda::cpu::system {
namespace {

constexpr int fault_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};

/// A program that sets an action after ours passes on to ours what it does not want, and we then put ours in front
/// again. Each time has a function of its own, with its own earlier actions, so that the chain has no loop.
constexpr size_t max_installations = 16;
struct sigaction earlier_actions[max_installations][std::size(fault_signals)];

/// A fault is handled on a stack of its own, because a kernel's has little to spare.
struct FaultTarget {
    FaultHandler handler = nullptr;
    void* argument = nullptr;
    Fault fault{};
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

ZLUDA_ON_FIBER void call_handler(FaultTarget* target) { target->handler(target->argument, target->fault); }

/// The thread goes on in the handler once the signal's own handlers have all returned.
void divert(FaultTarget& target, int signal, const siginfo_t& info, mcontext_t& context) {
    const bool is_access = signal == SIGSEGV || signal == SIGBUS;
    target.fault = {is_access ? Fault::Kind::bad_address : Fault::Kind::bad_instruction,
                    reinterpret_cast<uint64_t>(info.si_addr)};
    if (signal == SIGBUS && info.si_code == BUS_ADRALN) target.fault.kind = Fault::Kind::misaligned;
    const uint64_t stack_top = target.stack.address() + target.stack.size();
#if defined(__x86_64__)
    greg_t* saved = context.gregs;
    if (is_access && info.si_code == SI_KERNEL) {
        constexpr int order[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                 REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
        std::array<uint64_t, 16> registers{};
        for (size_t index = 0; index < registers.size(); ++index) registers[index] = saved[order[index]];
        const bool is_misaligned = is_misaligned_access(reinterpret_cast<const uint8_t*>(saved[REG_RIP]), registers);
        target.fault.kind = is_misaligned ? Fault::Kind::misaligned : Fault::Kind::impossible_address;
    }
    saved[REG_RIP] = reinterpret_cast<greg_t>(call_handler);
    saved[REG_RDI] = reinterpret_cast<greg_t>(&target);
    saved[REG_RSP] = stack_top - sizeof(void*);
#else
    context.pc = reinterpret_cast<uint64_t>(call_handler);
    context.regs[0] = reinterpret_cast<uint64_t>(&target);
    context.sp = stack_top;
#endif
}

template <size_t installation>
void on_fault(int signal, siginfo_t* info, void* context) {
    auto* target = static_cast<FaultTarget*>(pthread_getspecific(target_key));
    const bool was_sent = info->si_code <= 0;
    if (target && target->handler && !was_sent)
        return divert(*target, signal, *info, static_cast<ucontext_t*>(context)->uc_mcontext);

    size_t index = 0;
    while (fault_signals[index] != signal) ++index;
    const struct sigaction& earlier = earlier_actions[installation][index];
    if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN || (earlier.sa_flags & SA_RESETHAND)) {
        // The instruction runs again, and meets the program's own action.
        sigaction(signal, &earlier, nullptr);
        if (was_sent) raise(signal);
    } else if (earlier.sa_flags & SA_SIGINFO) {
        earlier.sa_sigaction(signal, info, context);
    } else {
        earlier.sa_handler(signal);
    }
}

constexpr auto own_actions = []<size_t... installation>(std::index_sequence<installation...>) {
    return std::array{on_fault<installation>...};
}(std::make_index_sequence<max_installations>());

bool is_ours(int signal, struct sigaction& action) {
    sigaction(signal, nullptr, &action);
    for (const auto own : own_actions) {
        if (action.sa_sigaction == own) return true;
    }
    return false;
}

/// The program's handler runs on the stack that ours does, and .NET's for SIGFPE overflows the alternate one. Only
/// SIGSEGV needs that stack: it is what comes when a kernel's own has no room for another signal.
int flags_in_front_of(int signal, const struct sigaction& earlier) {
    return SA_SIGINFO | (signal == SIGSEGV ? SA_ONSTACK : 0) |
           (earlier.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART));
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

void watch_for_faults() {
    static std::mutex mutex;
    static size_t installations = 0;
    static std::once_flag has_key;
    std::call_once(has_key, [] { pthread_key_create(&target_key, nullptr); });
    struct sigaction action{};
    if (is_ours(SIGSEGV, action)) return;
    const std::lock_guard lock(mutex);
    if (is_ours(SIGSEGV, action) || installations == max_installations) return;
    // SIGSEGV comes last, since other threads take it as the sign that all are set.
    for (size_t index = std::size(fault_signals); index-- > 0;) {
        if (is_ours(fault_signals[index], action)) continue;
        earlier_actions[installations][index] = action;
        action.sa_flags = flags_in_front_of(fault_signals[index], action);
        action.sa_sigaction = own_actions[installations];
        sigaction(fault_signals[index], &action, nullptr);
    }
    ++installations;
}

void enter_kernel(FaultHandler handler, void* argument, const Pages&) {
    thread_local FaultTarget target;
    target.handler = handler;
    target.argument = argument;
}

void leave_kernel() { static_cast<FaultTarget*>(pthread_getspecific(target_key))->handler = nullptr; }

}  // namespace zluda::cpu::system
