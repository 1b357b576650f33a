// printf, assert and trap, with kernels from museum.cu.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>
#include <sstream>
#include <stdexcept>

#include "tests/conformance/case.h"

namespace conformance {
namespace {

/// Diverts a standard stream into a temporary file while it lives.
class Capture {
public:
    explicit Capture(FILE* stream) : descriptor_(fileno(stream)), saved_(dup(descriptor_)), file_(std::tmpfile()) {
        if (!file_) throw std::runtime_error("cannot create a temporary file");
        std::fflush(nullptr);
        dup2(fileno(file_), descriptor_);
    }
    Capture(const Capture&) = delete;
    ~Capture() {
        std::fflush(nullptr);
        dup2(saved_, descriptor_);
        close(saved_);
        std::fclose(file_);
    }

    std::string text() const {
        std::fflush(nullptr);
        std::string contents(1 << 16, '\0');
        lseek(fileno(file_), 0, SEEK_SET);
        contents.resize(std::max<ssize_t>(0, read(fileno(file_), contents.data(), contents.size())));
        return contents;
    }

private:
    int descriptor_, saved_;
    FILE* file_;
};

std::multiset<std::string> lines_of(const std::string& text) {
    std::multiset<std::string> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) lines.insert(line);
    return lines;
}

Problems check_output(const Module& module, const char* kernel, const Shape& shape, const std::string& expected) {
    const Capture output(stdout);
    module.run(kernel, shape, {0, 0});
    if (lines_of(output.text()) == lines_of(expected)) return {};
    return {format("printed:\n{}expected, in any order:\n{}", output.text(), expected)};
}

Problems check_fault(const Module& module, const char* kernel, std::string_view error, std::string_view message) {
    const Capture diagnostics(stderr);
    const std::string got = module.run_to_fault(kernel, {{1}, {64}}, {0, 0});
    if (got == error && diagnostics.text().find(message) != std::string::npos) return {};
    return {format("got {} and '{}', expected {} and '{}'", got, diagnostics.text(), error, message)};
}

}  // namespace

std::vector<Case> message_cases() {
    const auto ptx = [] { return museum_ptx; };
    const char* tags = "[instructions][messages][quick]";
    const char* deadlock_tags = "[messages][deadlocks][quick]";
    return {
        {"printf formats", tags, ptx,
         [](const Module& module) {
             return check_output(module, "print_formats", {},
                                 "-5 4000000000 beef -1099511627776| 3.14 1.000000e-03|text c %|7   |00000abc\n"
                                 "no arguments\n");
         }},
        {"printf from some threads", tags, ptx,
         [](const Module& module) {
             std::string expected;
             for (unsigned id = 0; id < 200; id += 7) expected += format("{}:{}\n", id, id & 1 ? "odd" : "even");
             return check_output(module, "print_divergent", {{2}, {100}}, expected);
         }},
        {"failed assertion", tags, ptx,
         [](const Module& module) {
             return check_fault(module, "failed_assertion", "CUDA_ERROR_ASSERT",
                                "block: [0,0,0], thread: [37,0,0] Assertion `id() != 37` failed.");
         }},
        {"trap while others wait", tags, ptx,
         [](const Module& module) {
             return check_fault(module, "trapped_while_others_wait", "CUDA_ERROR_LAUNCH_FAILED", "");
         }},
        {"trap before a barrier and a wait", tags, ptx,
         [](const Module& module) {
             return check_fault(module, "trapped_before_barrier_and_wait", "CUDA_ERROR_LAUNCH_FAILED", "");
         }},
        {"deadlock at two named barriers", deadlock_tags, ptx,
         [](const Module& module) {
             return check_fault(module, "deadlock_at_two_barriers", "CUDA_ERROR_LAUNCH_FAILED", "");
         }},
        {"deadlock at a named barrier and the block's", deadlock_tags, ptx,
         [](const Module& module) {
             return check_fault(module, "deadlock_with_block_barrier", "CUDA_ERROR_LAUNCH_FAILED", "");
         }},
        {"trap", tags, ptx,
         [](const Module& module) { return check_fault(module, "trapped", "CUDA_ERROR_LAUNCH_FAILED", ""); }},
    };
}

}  // namespace conformance
