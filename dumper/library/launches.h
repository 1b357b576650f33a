// Times launches, and captures those that the user asked for.
#pragma once

#include <memory>

#include "dumper/library/call.h"

namespace zluda::dumper {

void put_kernel_name(Record& record, const void* function);
/// Tells where device memory lies, so that a capture need not ask the driver about every number that it sees.
void note_address(uint64_t address);

class Capture;

/// Lives through a launch call, whose observer starts the work.
class LaunchWatch {
public:
    LaunchWatch(const LoggedCall& call, bool per_thread_stream);
    LaunchWatch(const LaunchWatch&) = delete;
    ~LaunchWatch();

    void start(CUfunction function, const CUlaunchConfig& config, bool cooperative, void** arguments, void** extra);
    /// For a launch that was accepted.
    void finish();

private:
    const uint64_t call_;
    const bool per_thread_stream_;
    std::unique_ptr<Capture> capture_;
    CUstream stream_ = nullptr;
    CUevent started_ = nullptr;
};

}  // namespace zluda::dumper
