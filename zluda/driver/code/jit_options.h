#pragma once

#include <functional>
#include <string>

#include "zluda/api/cuda_types.h"

namespace zluda::driver {

/// The options of a load or a link. Those that tune NVIDIA's compiler mean nothing to ours; those that report do.
/// The program's arrays must outlive this, as CUDA demands for a link.
class JitOptions {
public:
    JitOptions(unsigned count, const CUjit_option* options, void** values);

    bool has_log() const { return errors_.buffer || information_.buffer; }
    void inform(const std::string& line) { information_.append(line); }
    /// Times `work`, and writes its failure to the error log.
    void logging(const std::function<void()>& work);

private:
    struct Log {
        char* buffer = nullptr;
        size_t capacity = 0;
        void** used = nullptr;
        std::string text;

        void append(const std::string& line);
        void write() const;
    };

    Log information_, errors_;
    void** wall_time_ = nullptr;
    float milliseconds_ = 0;
};

}  // namespace zluda::driver
