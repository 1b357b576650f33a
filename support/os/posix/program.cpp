#include "support/os/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "support/error.h"
#include "support/format.h"
#include "support/os/descriptor.h"
#include "support/os/environment.h"

namespace zluda::os {
namespace {

std::vector<char*> argument_list(const std::vector<std::string>& command) {
    std::vector<char*> list;
    list.reserve(command.size() + 1);
    for (const std::string& argument : command) list.push_back(const_cast<char*>(argument.c_str()));
    list.push_back(nullptr);
    return list;
}

}  // namespace

void prefer_libraries(const std::vector<std::string>& folders, const std::vector<std::string>&) {
    std::string path;
    for (const std::string& folder : folders) {
        if (folder.find_first_of(":;$") != std::string::npos) {
            fail(Status::invalid_value, "the loader cannot search {}, because its name holds ':', ';' or '$'", folder);
        }
        path += (path.empty() ? "" : ":") + folder;
    }
    const std::string old = variable("LD_LIBRARY_PATH");
    if (!(old + ":").starts_with(path + ":")) set_variable("LD_LIBRARY_PATH", old.empty() ? path : path + ":" + old);
}

void become(const std::vector<std::string>& command) {
    execvp(command[0].c_str(), argument_list(command).data());
    fail_with_errno("run", command[0]);
}

void supervise(const std::vector<std::string>& command, const std::function<int(int status)>& afterwards) {
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) sigaddset(&awaited, number);
    std::signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    errno = posix_spawnp(&child, command[0].c_str(), nullptr, &attributes, argument_list(command).data(), environ);
    if (errno != 0) fail_with_errno("run", command[0]);

    int status = 0;
    while (waitpid(child, &status, WNOHANG) != child) {
        // The terminal sends its signals to both of us; those from a process are passed on.
        siginfo_t signal{};
        if (sigwaitinfo(&awaited, &signal) > 0 && signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL)
            kill(child, signal.si_signo);
    }
    sigprocmask(SIG_SETMASK, &before, nullptr);
    const int own_status = afterwards(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    std::fflush(nullptr);
    if (WIFSIGNALED(status)) {
        const rlimit no_core{};
        setrlimit(RLIMIT_CORE, &no_core);
        std::signal(WTERMSIG(status), SIG_DFL);
        std::raise(WTERMSIG(status));
    }
    std::_Exit(own_status);
}

int run_and_read(const std::vector<std::string>& command, const std::function<void(std::string_view)>& output) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) fail_with_errno("run", command[0]);
    const Descriptor reading(ends[0]);
    pid_t child = 0;
    {
        const Descriptor writing(ends[1]);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, writing.get(), STDERR_FILENO);
        const int code =
            posix_spawnp(&child, command[0].c_str(), &actions, nullptr, argument_list(command).data(), environ);
        posix_spawn_file_actions_destroy(&actions);
        errno = code;
        if (code != 0) fail_with_errno("run", command[0]);
    }
    char buffer[4096];
    while (const ssize_t count = read(reading.get(), buffer, sizeof buffer)) {
        if (count > 0) output({buffer, static_cast<size_t>(count)});
        if (count < 0 && errno != EINTR) break;
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) fail_with_errno("wait for", command[0]);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string system_name() {
    utsname name{};
    uname(&name);
    return format("{} {} {}", name.sysname, name.release, name.machine);
}

}  // namespace zluda::os
