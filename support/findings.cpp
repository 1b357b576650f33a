#include "support/findings.h"

#include <atomic>
#include <mutex>
#include <set>

#include "support/error.h"
#include "support/log.h"
#include "support/os/environment.h"
#include "support/os/file.h"

namespace zluda {
namespace {

constexpr uint64_t max_shown = 100;
std::atomic<uint64_t> count = 0;

}  // namespace

void report_finding(const std::string& identity, const std::string& text) {
    // The last findings come after static destructors have run.
    static auto& mutex = *new std::mutex;
    static auto& seen = *new std::set<std::string>;
    const std::lock_guard lock(mutex);
    if (!seen.insert(identity).second) return;
    if (++count <= max_shown) tell_user("check: " + text);
    if (count == max_shown + 1) tell_user("check: further findings are only counted");
    const std::string mark = os::variable(findings_variable);
    try {
        if (count == 1 && !mark.empty()) os::write_file(mark, "");
    } catch (const Error& error) {
        tell_user(error.what());
    }
}

uint64_t finding_count() { return count; }

}  // namespace zluda
