#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "cpu_backend/runtime/system.h"
#include "support/bits.h"

namespace zluda::cpu::system {
namespace {

/// The numbers at the start of a file. "max" and -1, which mean no limit, end them.
std::vector<uint64_t> numbers_in(const std::string& path) {
    std::vector<uint64_t> numbers;
    std::ifstream file(path);
    for (std::string word; file >> word && word[0] >= '1' && word[0] <= '9';) {
        numbers.push_back(std::strtoull(word.c_str(), nullptr, 10));
    }
    return numbers;
}

/// Our cgroup and those above it, each of which may set a limit.
std::vector<std::string> cgroup_folders() {
    std::vector<std::string> folders{"/sys/fs/cgroup"};
    std::ifstream file("/proc/self/cgroup");
    for (std::string line; std::getline(file, line);) {
        if (!line.starts_with("0::/")) continue;
        for (std::string path = line.substr(3); path.size() > 1; path.resize(path.rfind('/'))) {
            folders.push_back(folders[0] + path);
        }
    }
    return folders;
}

}  // namespace

uint32_t usable_cores() {
    cpu_set_t allowed;
    uint64_t cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    for (const std::string& folder : cgroup_folders()) {
        const auto quota = numbers_in(folder + "/cpu.max");
        if (quota.size() == 2) cores = std::min(cores, divide_up(quota[0], quota[1]));
    }
    const auto old_quota = numbers_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
    const auto old_period = numbers_in("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
    if (!old_quota.empty() && !old_period.empty()) cores = std::min(cores, divide_up(old_quota[0], old_period[0]));
    return std::max<uint64_t>(cores, 1);
}

uint64_t usable_memory_bytes() {
    uint64_t bytes = sysconf(_SC_PHYS_PAGES) * page_bytes();
    std::vector<std::string> limits{"/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    for (const std::string& folder : cgroup_folders()) limits.push_back(folder + "/memory.max");
    for (const std::string& path : limits) {
        for (const uint64_t limit : numbers_in(path)) bytes = std::min(bytes, limit);
    }
    return bytes;
}

uint32_t cache_bytes() { return std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0L); }

std::string processor_name() {
    std::ifstream file("/proc/cpuinfo");
    for (std::string line; std::getline(file, line);) {
        const size_t colon = line.find(": ");
        if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
    }
    return "CPU";
}

}  // namespace zluda::cpu::system
