#pragma once

#include <string>
#include <vector>

#include "ptx/program.h"
#include "support/error.h"

namespace zluda::ptx::testing {

/// Three lines, so that a test's own text starts on line 4.
inline const std::string header = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// The units are named a.ptx, b.ptx and so on.
inline std::vector<Unit> units_of(const std::vector<std::string>& texts) {
    std::vector<Unit> units;
    units.reserve(texts.size());
    for (const std::string& text : texts)
        units.push_back({format("{:c}.ptx", 'a' + static_cast<int>(units.size())), [text] { return text; }});
    return units;
}

/// The message with which `action` fails, if its status is `status`.
template <typename Action>
std::string failure_of(Status status, Action action) {
    try {
        action();
    } catch (const Error& error) {
        return (error.status() == status ? "" : "another status: ") + std::string(error.what());
    }
    return "no failure";
}

}  // namespace zluda::ptx::testing
