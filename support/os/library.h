#pragma once

#include <string>

namespace zluda::os {

/// A shared library, which stays loaded: vendor runtimes do not survive being unloaded.
class Library {
public:
    /// Throws Status::not_found with the loader's explanation.
    explicit Library(const std::string& name);

    /// Null if the library lacks it.
    void* find(const char* symbol) const;

private:
    void* handle_;
};

}  // namespace zluda::os
