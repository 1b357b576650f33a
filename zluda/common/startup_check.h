// The answer to the CUDA runtime's start-up check. docs/startup-check.md describes it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace zluda {

// The ids of the private tables that both the driver and the dumper provide.
inline constexpr std::string_view runtime_table_id = "6bd5fb6c5bf4e74a8987d93912fd9df9";
inline constexpr std::string_view startup_table_id = "d4082055bde6704b8d34ba123c66e1f2";
inline constexpr std::string_view storage_table_id = "c693336e1121df11a8c368f355d89593";
inline constexpr std::string_view checks_table_id = "263e88607cd2614392f6bbd5006dfa7e";
std::string table_id_text(const char (&id)[16]);

using Block = std::array<uint8_t, 16>;

/// The hash of RFC 1319.
Block md2(std::string_view text);

/// What the runtime has been told.
struct StartupFacts {
    struct Device {
        Block uuid;
        int pci_domain, pci_bus, pci_device;
    };

    int driver_version = 0;
    const uintptr_t *runtime_table, *startup_table;
    std::vector<Device> devices;
};

/// For the calling thread.
std::string startup_message(const StartupFacts& facts, uint32_t runtime_version, uint64_t seconds);
Block startup_answer(uint32_t runtime_version, std::string_view message);

}  // namespace zluda
