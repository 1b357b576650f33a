#include "support/log.h"

#include <cstdio>

#include "support/format.h"

namespace zluda {

void tell_user(std::string_view message) {
    const std::string line = "zluda: " + printable(message) + "\n";
    std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace zluda
