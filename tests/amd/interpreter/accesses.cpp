// Loads, stores and atomics, in every address space.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "tests/amd/interpreter/wave.h"

namespace amdgpu {
namespace {

enum class Space : uint8_t { global, flat, lds, scratch, buffer };

struct Access {
    Space space;
    Operand result, address, data, second_data, base, resource;
    int64_t offset = 0;
    std::optional<int64_t> second_offset;  ///< LDS can reach two places at once
    unsigned bytes = 4;
    bool is_signed = false, in_half = false, in_high_half = false;
    bool counts = true;  ///< whether the counter of vector loads covers it
};

bool remove(std::string& text, std::string_view part) {
    const size_t at = text.find(part);
    if (at != std::string::npos) text.erase(at, part.size());
    return at != std::string::npos;
}

void addresses_of(Wave& wave, const Access& access, PerLane<uint64_t>& addresses) {
    const bool is_wide = access.space == Space::global || access.space == Space::flat;
    wave.read(access.address, {access.address.count == 2 ? 'U' : 'u'}, addresses);
    uint64_t base = wave.scalar(access.base, {is_wide ? 'U' : 'u'});
    if (access.space == Space::buffer) {
        if (wave.scalar(access.resource) != scratch_resource) throw Violation("a buffer that is not scratch memory");
        // This offset counts the bytes of the whole wave.
        base /= wave.lanes;
    }
    for (uint64_t& address : std::span(addresses).first(wave.lanes)) address += base;
}

std::byte* within(std::span<std::byte> memory, uint32_t offset, unsigned bytes, const char* name) {
    if (uint64_t{offset} + bytes <= memory.size()) return &memory[offset];
    throw Fault(false,
                format("{} bytes at {:#x} are out of bounds of {} bytes of {}", bytes, offset, memory.size(), name));
}

std::byte* locate(Wave& wave, const Access& access, unsigned lane, uint64_t address, int64_t offset, bool writes) {
    Space space = access.space;
    // A flat access is routed before its offset is added.
    if (space == Space::flat && address >> 32 == shared_aperture >> 32) space = Space::lds;
    if (space == Space::flat && address >> 32 == private_aperture >> 32) space = Space::scratch;
    address += offset;
    if (space == Space::global || space == Space::flat) return wave.memory.access(address, access.bytes, writes);
    if (space == Space::lds) return within(wave.lds, address, access.bytes, "LDS");
    return within(std::span(wave.scratch).subspan(lane * wave.scratch_bytes, wave.scratch_bytes), address, access.bytes,
                  "scratch");
}

Tickets issue(Wave& wave, const Access& access, bool writes) {
    Tickets tickets{};
    if (access.space != Space::lds && access.counts) tickets[vector_queue] = ++wave.issued[vector_queue];
    if (access.space == Space::lds || access.space == Space::flat) tickets[lds_queue] = ++wave.issued[lds_queue];
    if (writes && access.space == Space::lds) wave.last_lds_store = tickets[lds_queue];
    return tickets;
}

void load(Wave& wave, const Access& access) {
    PerLane<uint64_t> addresses;
    addresses_of(wave, access, addresses);
    const Tickets tickets = issue(wave, access, false);
    const unsigned words = (access.bytes + 3) / 4;
    for (unsigned part = 0; part < (access.second_offset ? 2 : 1); ++part) {
        std::array<uint32_t*, 4> targets{};
        for (unsigned i = 0; i < words; ++i) targets[i] = wave.load_target(access.result, part * words + i, tickets);
        for_each_lane(wave.exec(), [&](unsigned lane) {
            std::array<uint32_t, 4> value{};
            const int64_t offset = part ? *access.second_offset : access.offset;
            std::memcpy(value.data(), locate(wave, access, lane, addresses[lane], offset, false), access.bytes);
            if (access.is_signed) value[0] = sign_extend(value[0], 8 * access.bytes);
            if (access.in_half) {
                const uint32_t old = targets[0][lane];
                value[0] =
                    access.in_high_half ? value[0] << 16 | (old & 0xffff) : (old & 0xffff0000) | (value[0] & 0xffff);
            }
            for (unsigned i = 0; i < words; ++i) targets[i][lane] = value[i];
        });
    }
}

void store(Wave& wave, const Access& access) {
    PerLane<uint64_t> addresses;
    addresses_of(wave, access, addresses);
    issue(wave, access, true);
    const unsigned words = (access.bytes + 3) / 4;
    for (unsigned part = 0; part < (access.second_offset ? 2 : 1); ++part) {
        std::array<const uint32_t*, 4> sources{};
        for (unsigned i = 0; i < words; ++i) sources[i] = wave.vector(part ? access.second_data : access.data, i);
        for_each_lane(wave.exec(), [&](unsigned lane) {
            std::array<uint32_t, 4> value{};
            for (unsigned i = 0; i < words; ++i) value[i] = sources[i][lane] >> (access.in_high_half ? 16 : 0);
            const int64_t offset = part ? *access.second_offset : access.offset;
            std::memcpy(locate(wave, access, lane, addresses[lane], offset, true), value.data(), access.bytes);
        });
    }
}

struct Update {
    uint64_t old, data, comparand;
    unsigned bits;

    bool is_less() const { return sign_extend(old, bits) < sign_extend(data, bits); }
};
using Atomic = uint64_t (*)(const Update&);

template <typename Float, typename Bits>
uint64_t float_sum(const Update& u) {
    return std::bit_cast<Bits>(std::bit_cast<Float>(static_cast<Bits>(u.old)) +
                               std::bit_cast<Float>(static_cast<Bits>(u.data)));
}

uint64_t half_sums(const Update& u) {
    const auto sum = [&](unsigned shift) -> uint64_t {
        return half_bits(half_value(u.old >> shift) + half_value(u.data >> shift));
    };
    return sum(16) << 16 | sum(0);
}

/// Takes the name of any generation, such as "smin_x2", "min_i64" or "min_rtn_i64".
Atomic find_atomic(std::string name) {
    using U = const Update&;
    static const std::map<std::string, Atomic> atomics = {
        {"swap", [](U u) { return u.data; }},
        {"cmpswap", [](U u) { return u.old == u.comparand ? u.data : u.old; }},
        {"add", [](U u) { return u.old + u.data; }},
        {"sub", [](U u) { return u.old - u.data; }},
        {"and", [](U u) { return u.old & u.data; }},
        {"or", [](U u) { return u.old | u.data; }},
        {"xor", [](U u) { return u.old ^ u.data; }},
        {"umin", [](U u) { return std::min(u.old, u.data); }},
        {"umax", [](U u) { return std::max(u.old, u.data); }},
        {"smin", [](U u) { return u.is_less() ? u.old : u.data; }},
        {"smax", [](U u) { return u.is_less() ? u.data : u.old; }},
        {"inc", [](U u) { return u.old >= u.data ? 0 : u.old + 1; }},
        {"dec", [](U u) { return u.old == 0 || u.old > u.data ? u.data : u.old - 1; }},
        {"add_f32", float_sum<float, uint32_t>},
        {"add_f64", float_sum<double, uint64_t>},
        {"pk_add_f16", half_sums},
    };
    if (name.starts_with("min_") || name.starts_with("max_")) name.insert(0, name[4] == 'i' ? "s" : "u");
    for (const char* suffix : {"_x2", "_u32", "_i32", "_b32", "_u64", "_i64", "_b64"}) remove(name, suffix);
    const auto found = atomics.find(name.starts_with("cmpst") ? "cmpswap" : name);
    return found == atomics.end() ? nullptr : found->second;
}

void update(Wave& wave, const Access& access, Atomic atomic) {
    const Format format{access.bytes == 8 ? 'U' : 'u'};
    PerLane<uint64_t> addresses, data, comparands;
    addresses_of(wave, access, addresses);
    wave.read(access.data, format, data);
    wave.read(access.second_data, format, comparands);
    const Tickets tickets = issue(wave, access, true);
    std::array<uint32_t*, 2> targets{};
    const unsigned words = access.result.kind == Operand::Kind::none ? 0 : access.bytes / 4;
    for (unsigned i = 0; i < words; ++i) targets[i] = wave.load_target(access.result, i, tickets);
    for_each_lane(wave.exec(), [&](unsigned lane) {
        if ((addresses[lane] + access.offset) % access.bytes) throw Fault(false, "a misaligned atomic");
        if (access.space == Space::flat && addresses[lane] >> 32 == private_aperture >> 32) {
            throw Violation("an atomic on scratch memory");
        }
        std::byte* place = locate(wave, access, lane, addresses[lane], access.offset, true);
        Update values{0, data[lane], comparands[lane], format.bits()};
        std::memcpy(&values.old, place, access.bytes);
        const uint64_t result = atomic(values);
        std::memcpy(place, &result, access.bytes);
        for (unsigned i = 0; i < words; ++i) targets[i][lane] = values.old >> (32 * i);
    });
}

Action bind_scalar_load(Instruction& instruction) {
    const bool is_signed = instruction.name[0] == 'i';
    const unsigned bytes = std::stoi(instruction.name.substr(1)) / 8;
    return [=, operands = instruction.operands, offset = instruction.take_number("offset")](Wave& wave) {
        const int64_t distance =
            operands[2].kind == Operand::Kind::scalar ? wave.scalar(operands[2]) : operands[2].integer;
        const uint64_t address = wave.scalar(operands[1], {'U'}) + distance + offset;
        if (address % std::min(bytes, 4U)) throw Violation("a misaligned scalar load");
        // The compiler widens a load within its alignment, so only the first byte must be in bounds.
        const std::byte* source = wave.memory.access(address, 1, false);
        uint32_t* target = &wave.scalars.at(operands[0].index);
        *target = 0;
        std::memcpy(target, source, bytes);
        if (is_signed) *target = sign_extend(*target, 8 * bytes);
        std::fill_n(&wave.scalar_tickets[operands[0].index], operands[0].count, ++wave.issued[scalar_queue]);
    };
}

void assign_operands(Access& access, const std::vector<Operand>& operands, bool has_result, bool has_data) {
    size_t next = 0;
    if (access.space == Space::buffer) {
        (has_result ? access.result : access.data) = operands.at(0);
        access.address = operands.at(1);
        access.resource = operands.at(2);
        access.base = operands.at(3);
        return;
    }
    if (has_result) access.result = operands.at(next++);
    access.address = operands.at(next++);
    if (has_data) access.data = operands.at(next++);
    if (next < operands.size()) (access.space == Space::lds ? access.second_data : access.base) = operands[next];
}

Action bind_atomic(Instruction& instruction, Access access, const Processor& processor) {
    std::string& name = instruction.name;
    const size_t without_result = access.space == Space::global ? 3 : 2;
    const bool returns =
        access.space == Space::lds ? remove(name, "_rtn") : instruction.operands.size() > without_result;
    assign_operands(access, instruction.operands, returns, true);
    access.bytes = name.ends_with("64") || name.ends_with("x2") ? 8 : 4;
    access.counts = returns || processor.generation() == 9;
    if (name.starts_with("cmpswap")) {
        access.second_data = access.data;
        access.second_data.index += access.bytes / 4;
    }
    // Before GFX11, LDS took the value to compare with first.
    if (name.starts_with("cmpst_")) std::swap(access.data, access.second_data);
    const Atomic atomic = find_atomic(name);
    if (!atomic) return nullptr;
    return [=](Wave& wave) { update(wave, access, atomic); };
}

}  // namespace

Action bind_memory(Instruction& instruction, const Processor& processor) {
    if (instruction.consume("s_load_")) return bind_scalar_load(instruction);
    constexpr std::pair<std::string_view, Space> prefixes[] = {{"global_", Space::global},
                                                               {"flat_", Space::flat},
                                                               {"ds_", Space::lds},
                                                               {"scratch_", Space::scratch},
                                                               {"buffer_", Space::buffer}};
    const auto* found =
        std::ranges::find_if(prefixes, [&](const auto& prefix) { return instruction.consume(prefix.first); });
    if (found == std::end(prefixes)) return nullptr;
    Access access{.space = found->second, .offset = instruction.take_number("offset")};
    // There are no caches to steer.
    for (const char* policy : {"glc", "slc", "dlc", "sc0", "sc1", "nt", "th", "scope", "offen"})
        instruction.take(policy);

    const bool loads = instruction.consume("load_");
    if (!loads && !instruction.consume("store_")) {
        instruction.consume("atomic_");
        return bind_atomic(instruction, access, processor);
    }
    std::string& name = instruction.name;
    assign_operands(access, instruction.operands, loads, !loads);
    access.counts = loads || processor.generation() == 9;
    const bool is_pair = remove(name, "2addr_");
    const int64_t stride = remove(name, "stride64_") ? 64 : 1;
    access.in_high_half = remove(name, "_hi");
    access.in_half = remove(name, "_d16") || remove(name, "d16_");
    if (name.size() < 2 || name.find_first_not_of("0123456789", 1) != std::string::npos) return nullptr;
    access.is_signed = name[0] == 'i';
    access.bytes = std::stoi(name.substr(1)) / 8;
    if (is_pair) {
        access.offset = instruction.take_number("offset0") * stride * access.bytes;
        access.second_offset = instruction.take_number("offset1") * stride * access.bytes;
    }
    return [=](Wave& wave) { loads ? load(wave, access) : store(wave, access); };
}

}  // namespace amdgpu
