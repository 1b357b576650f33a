// What follows the translation of a function's instructions.
#pragma once

namespace llvm {
class Function;
}

namespace zluda::ptx {

/// Functions and metadata through which the translation talks to the clean-up. None is left afterwards.
namespace marker {
inline constexpr const char* global_address = "ptx.global_address";        ///< i64 (i64): the same number
inline constexpr const char* short_address = "ptx.short_address";          ///< i64 (i32)
inline constexpr const char* shared_to_generic = "ptx.shared_to_generic";  ///< i64 (i32)
inline constexpr const char* generic_to_shared = "ptx.generic_to_shared";  ///< i32 (i64)
inline constexpr const char* bypasses_cache = "ptx.bypasses_cache";
}  // namespace marker

/// Promotes registers, recovers pointers and removes what is plainly not needed.
void clean_up(llvm::Function& function);

/// Rewrites integer arithmetic on addresses as arithmetic on pointers, in the narrowest address space that is certain.
void recover_pointers(llvm::Function& function);

}  // namespace zluda::ptx
