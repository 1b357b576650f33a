#include "tests/api/recorder.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "support/os/library.h"
#include "zluda/common/installation.h"

namespace api_test {
namespace {

struct Successes {
    std::vector<std::atomic<bool>> seen = std::vector<std::atomic<bool>>(exports().size());

    ~Successes() {
        if (!std::getenv("ZLUDA_TEST_EVERY_CALL")) return;
        bool complete = true;
        for (size_t i = 0; i < seen.size(); ++i) {
            if (seen[i] || exports()[i].refused) continue;
            std::printf("No test has called %s with success.\n", exports()[i].name);
            complete = false;
        }
        std::fflush(stdout);
        if (!complete) std::_Exit(1);
    }
} successes;

}  // namespace

void* find(size_t index) {
    static const zluda::os::Library driver(zluda::driver_name);
    return driver.find(exports()[index].name);
}

CUresult record(size_t index, CUresult result) {
    if (result == CUDA_SUCCESS) successes.seen[index] = true;
    return result;
}

}  // namespace api_test
