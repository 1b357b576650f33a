// A name at module scope.
#pragma once

#include <string>
#include <string_view>
#include <tuple>

#include "ptx/syntax/declaration.h"

namespace zluda::ptx {

struct Symbol {
    enum class Kind : uint8_t { kernel, function, variable };

    std::string name;
    std::string link_name;  ///< unique in the program
    Kind kind = Kind::variable;
    bool defined = false;  ///< a shared variable that is not is the dynamic shared memory
    Signature signature;

    Space space = Space::generic;
    Opaque opaque = Opaque::none;
    uint32_t element_bytes = 1;
    uint32_t alignment = 1;
    uint64_t bytes = 0;

    static auto fields(auto& self) {
        return std::tie(self.name, self.link_name, self.kind, self.defined, self.signature, self.space, self.opaque,
                        self.element_bytes, self.alignment, self.bytes);
    }
};

/// What a pointer to the function holds: never zero, even, and the same in every module and process.
uint64_t function_id(std::string_view link_name);

/// The device library's function for an external one that the driver provides, such as vprintf. Else empty.
std::string_view system_function(const Symbol& symbol);

}  // namespace zluda::ptx
