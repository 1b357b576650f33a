// What follows the translation of a function's instructions.
#pragma once

namespace llvm {
class Function;
}

namespace zluda::ptx {

/// Functions and metadata through which the translation talks to the clean-up. None is left afterwards.
namespace marker {
inline constexpr const char* global_address = "ptx.global_address";  ///< i64 (i64): the same number
/// i64 (i32, i64): the address with these low bits that is nearest to the second operand, or to the stack if that is 0.
inline constexpr const char* short_address = "ptx.short_address";
/// i64 (i64, i64): a short address if the first operand was extended from 32 bits, else the same number.
inline constexpr const char* any_address = "ptx.any_address";
inline constexpr const char* shared_to_generic = "ptx.shared_to_generic";  ///< i64 (i32)
inline constexpr const char* generic_to_shared = "ptx.generic_to_shared";  ///< i32 (i64)
inline constexpr const char* bypasses_cache = "ptx.bypasses_cache";
}  // namespace marker

/// Promotes registers, recovers pointers and removes what is plainly not needed.
void clean_up(llvm::Function& function);

/// Rewrites integer arithmetic on addresses as arithmetic on pointers, in the narrowest address space that is certain.
void recover_pointers(llvm::Function& function);

}  // namespace zluda::ptx
