#pragma once

#include <cstdint>
#include <span>

namespace zluda::cpu {

/// An x86-64 processor gives one fault, with no address, both for an address that cannot exist and for a vector access
/// that is not aligned. This tells them apart. `registers` are in the order of their encoding: rax, rcx, rdx, rbx...
bool is_misaligned_access(const uint8_t* instruction, std::span<const uint64_t, 16> registers);

}  // namespace zluda::cpu
