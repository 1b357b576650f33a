// Parses and checks one function at a time.
#pragma once

#include <functional>
#include <memory>

#include "ptx/syntax/function.h"

namespace zluda::ptx {

class Spellings;

/// What a name means at module scope, or null. The name lies in the text that is being parsed.
using SymbolLookup = std::function<const Symbol*(std::string_view name)>;

class Parser {
public:
    Parser();
    ~Parser();

    /// `source` starts at .entry or .func. Throws Status::invalid_ptx.
    Function parse(const Source& source, const SymbolLookup& lookup);

private:
    std::unique_ptr<Spellings> spellings_;
};

/// What a user is told about a kernel that reaches a function with this refusal.
inline std::string refusal_message(std::string_view refusal, std::string_view kernel) {
    return format("{} (in kernel {})", refusal, kernel);
}

}  // namespace zluda::ptx
