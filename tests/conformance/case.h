// A case is a PTX module and a check of what it does. suite.cpp makes a Catch2 test of each.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/format.h"
#include "tests/conformance/driver.h"

namespace conformance {

using zluda::format;
using Problems = std::vector<std::string>;

struct Case {
    std::string name;
    std::string tags;
    std::function<std::string()> ptx;
    /// Returns each disagreement with the host's results.
    std::function<Problems(const Module&)> check;
};

std::vector<Case> instruction_cases();
std::vector<Case> matrix_cases();
std::vector<Case> texture_cases();
std::vector<Case> texture_format_cases();
std::vector<Case> image_query_cases();
std::vector<Case> surface_cases();
std::vector<Case> dialect_cases();
std::vector<Case> museum_cases();
std::vector<Case> large_cases();
std::vector<Case> message_cases();
std::vector<Case> random_cases(uint64_t first_seed, uint64_t count);

/// The first few places where the two differ.
Problems differences(const std::vector<uint32_t>& got, const std::vector<uint32_t>& expected);

/// The choices in turn. Cases that count up `turn` use every modifier between them, without every combination.
inline std::string in_turn(size_t turn, std::initializer_list<const char*> choices) {
    return choices.begin()[turn % choices.size()];
}

/// SplitMix64: the same numbers on every machine, which the standard distributions do not promise.
class Random {
public:
    explicit Random(uint64_t seed) : state_(seed) {}

    uint64_t next() {
        uint64_t value = state_ += 0x9e3779b97f4a7c15;
        value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
        value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
        return value ^ (value >> 31);
    }
    uint32_t below(uint64_t limit) { return next() % limit; }
    std::vector<uint32_t> words(size_t count) {
        std::vector<uint32_t> values(count);
        for (uint32_t& value : values) value = next();
        return values;
    }

private:
    uint64_t state_;
};

}  // namespace conformance

/// museum.cu, compiled.
extern "C" const char museum_ptx[];
