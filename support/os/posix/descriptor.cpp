#include "support/os/descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "support/error.h"

namespace zluda::os {

Descriptor::~Descriptor() {
    if (number_ >= 0) close(number_);
}

void fail_with_errno(std::string_view action, std::string_view subject) {
    const int code = errno;
    fail(code == ENOENT ? Status::not_found : Status::operating_system, "cannot {} {}: {}", action, subject,
         std::generic_category().message(code));
}

}  // namespace zluda::os
