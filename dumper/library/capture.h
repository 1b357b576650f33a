// Records a launch with the memory that it can reach, before and after.
#pragma once

#include <map>

#include "dumper/library/modules.h"
#include "zluda/common/settings.h"

namespace zluda::dumper {

const CaptureSettings& capture_settings();

struct Launch {
    const KnownKernel& kernel;
    CUfunction function;
    const CUlaunchConfig& config;
    bool cooperative;
    void **arguments, **extra;
};

class Capture {
public:
    /// Null if the launch cannot be captured, which the log then says.
    static std::unique_ptr<Capture> start(uint64_t call, const Launch& launch);
    void finish();

private:
    struct Buffer {
        uint64_t bytes;
        std::string variable;
    };

    void record(const Launch& launch);
    void add(uint64_t address, Buffer buffer);
    void follow_pointers(std::string_view memory);
    std::string read(uint64_t address) const;
    void describe(const Launch& launch, const std::string& parameters) const;

    std::string folder_;
    std::map<uint64_t, Buffer> buffers_;
    std::vector<uint64_t> order_;  ///< their addresses, as they were found
    uint64_t charged_bytes_ = 0;
};

}  // namespace zluda::dumper
