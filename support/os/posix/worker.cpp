#include "support/os/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <vector>

#include "support/os/descriptor.h"
#include "support/os/process.h"

// Sanitizers take `clone` for `fork`, and spoil the memory that the two sides share. They do not know this name for it.
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace zluda::os {

struct Worker::State {
    Descriptor socket, errors;
    pid_t process = 0;
};

namespace {

/// A program that has closed its standard streams must not find ours in their place.
Descriptor above_standard_streams(int number) {
    const Descriptor original(number);
    Descriptor moved(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!moved) fail_with_errno("open", "a channel to a helper process");
    return moved;
}

class Spawn {
public:
    Spawn(const std::string& program, int channel, int errors) : arguments_{const_cast<char*>(program.c_str())} {
        for (char** entry = environ; entry && *entry; ++entry) {
            const std::string_view text = *entry;
            // The application's library path may hold its own LLVM or libstdc++.
            if (!text.starts_with("LD_")) environment_.push_back(*entry);
        }
        environment_.push_back(nullptr);

        posix_spawn_file_actions_init(&actions_);
        posix_spawn_file_actions_adddup2(&actions_, channel, STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions_, channel, STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions_, errors, STDERR_FILENO);
        posix_spawn_file_actions_addclosefrom_np(&actions_, STDERR_FILENO + 1);

        sigset_t signals;
        posix_spawnattr_init(&attributes_);
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(&attributes_, &signals);
        sigfillset(&signals);
        posix_spawnattr_setsigdefault(&attributes_, &signals);
        posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    }
    ~Spawn() {
        posix_spawnattr_destroy(&attributes_);
        posix_spawn_file_actions_destroy(&actions_);
    }

    /// Starts the program from a go-between that ends at once, and sends no SIGCHLD. Returns an errno value.
    int run() {
        std::vector<char> stack(size_t{128} << 10);
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        const pid_t go_between = __clone(&start, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, this);
        if (go_between < 0) result_ = errno;
        // QEMU's user mode has no such clone, so there the worker is our own child.
        if (go_between < 0 && result_ == EINVAL) start(this);
        if (go_between > 0) waitpid(go_between, nullptr, __WCLONE);
        pthread_sigmask(SIG_SETMASK, &before, nullptr);
        return result_;
    }

    pid_t worker = 0;

private:
    // AddressSanitizer would leave the marks of this frame on a stack that it does not know.
    [[clang::disable_sanitizer_instrumentation]] static int start(void* argument) {
        auto& self = *static_cast<Spawn*>(argument);
        self.result_ = posix_spawn(&self.worker, self.arguments_[0], &self.actions_, &self.attributes_, self.arguments_,
                                   self.environment_.data());
        return 0;
    }

    char* arguments_[2];
    std::vector<char*> environment_;
    posix_spawn_file_actions_t actions_{};
    posix_spawnattr_t attributes_{};
    int result_ = 0;
};

}  // namespace

Worker::Worker(const std::string& program) : state_(std::make_unique<State>()) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_with_errno("start", program);
    Descriptor ours(ends[0]), theirs(ends[1]);
    state_->socket = above_standard_streams(ours.release());
    theirs = above_standard_streams(theirs.release());
    state_->errors = above_standard_streams(memfd_create("zluda-worker-errors", MFD_CLOEXEC));
    Spawn spawn(program, theirs.get(), state_->errors.get());
    if (const int code = spawn.run()) {
        errno = code;
        fail_with_errno("start", program);
    }
    state_->process = spawn.worker;
}

Worker::~Worker() = default;

std::optional<size_t> Worker::move_some(char* bytes, size_t size, bool sends, std::chrono::milliseconds patience) {
    pollfd socket{state_->socket.get(), static_cast<short>(sends ? POLLOUT : POLLIN)};
    if (poll(&socket, 1, patience.count()) <= 0) return 0;
    const ssize_t count =
        sends ? send(socket.fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT) : recv(socket.fd, bytes, size, MSG_DONTWAIT);
    if (count > 0) return count;
    return count < 0 && (errno == EINTR || errno == EAGAIN) ? std::optional<size_t>(0) : std::nullopt;
}

void Worker::kill() { ::kill(-state_->process, SIGKILL); }

void restart_worker() {
    execl("/proc/self/exe", "zluda-compiler", nullptr);
    _exit(EXIT_FAILURE);
}

void exit_when_abandoned() {
    start_quiet_thread([] {
        pollfd output{STDOUT_FILENO};
        if (poll(&output, 1, -1) > 0) _exit(0);
    }).detach();
}

std::string Worker::complaints() const {
    std::string text(2000, '\0');
    text.resize(std::max<ssize_t>(0, pread(state_->errors.get(), text.data(), text.size(), 0)));
    while (text.ends_with('\n')) text.pop_back();
    return text;
}

}  // namespace zluda::os
