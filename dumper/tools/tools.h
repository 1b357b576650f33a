// The commands that read dumps. Each throws Error for the user.
#pragma once

#include <string>

namespace zluda::dumper {

/// Writes the readable forms of each log beside it, and returns the summaries. `folder` is a dump, or one process's
/// part of it. With `only_new`, a log that has its summary is passed over.
std::string summarise(const std::string& folder, bool only_new);

struct ReplayOptions {
    std::string folder;
    double tolerance = 0;
    std::string compared_backend;         ///< whose results take the place of the recorded ones
    std::string results_in, results_out;  ///< the folder through which two replays are compared
};

struct ReplayResult {
    bool matches;
    std::string text;
};

ReplayResult replay(const ReplayOptions& options);

/// Returns the list of what the archive holds.
std::string pack_report(const std::string& folder, const std::string& archive, bool with_memory,
                        const std::string& device_facts);

}  // namespace zluda::dumper
