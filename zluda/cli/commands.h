// The subcommands of `zluda`. Each returns its exit status, and throws Error for the user.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace zluda::cli {

/// Becomes the program, so its exit status and signals are ours. Returns only if it cannot be started.
int run(const std::vector<std::string>& command);

int info();

struct CompileOptions {
    std::string input, output, target, emit;
    std::vector<std::string> kernels;
    std::string block;
    bool remarks = false;
};
int compile(const CompileOptions& options);

int check(const std::vector<std::string>& paths, bool json);

struct PrecompileOptions {
    std::vector<std::string> paths;
    std::string pattern;
    unsigned jobs = 0;  ///< 0: one for each core
};
int precompile(const PrecompileOptions& options);

int show_cache();
int clear_cache();
int trim_cache(const std::string& size);

int selftest(const std::string& report_path);

/// To stdout. Throws if that fails.
void print(std::string_view text);

/// Everything about the machine that a bug report needs.
std::string device_report();

}  // namespace zluda::cli
