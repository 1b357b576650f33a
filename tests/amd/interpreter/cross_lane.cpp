// Instructions that move values between lanes.
#include "tests/amd/interpreter/cross_lane.h"

#include <algorithm>
#include <utility>

namespace amdgpu {
namespace {

std::function<int(int)> take_source_lanes(Instruction& instruction) {
    for (const char* name : {"quad_perm", "dpp8"}) {
        const std::vector<unsigned> list = instruction.take_list(name);
        if (!list.empty()) return [=](int lane) { return lane - lane % list.size() + list[lane % list.size()]; };
    }
    if (instruction.take("row_mirror")) return [](int lane) { return lane ^ 15; };
    if (instruction.take("row_half_mirror")) return [](int lane) { return lane ^ 7; };
    const std::pair<const char*, int (*)(int, int)> patterns[] = {
        {"row_shl", [](int lane, int n) { return lane % 16 + n < 16 ? lane + n : -1; }},
        {"row_shr", [](int lane, int n) { return lane % 16 >= n ? lane - n : -1; }},
        {"row_ror", [](int lane, int n) { return (lane & ~15) | ((lane - n) & 15); }},
        {"row_share", [](int lane, int n) { return (lane & ~15) | n; }},
        {"row_xmask", [](int lane, int n) { return lane ^ n; }},
        {"row_bcast", [](int lane, int n) { return (lane & ~n) - 1; }},
        {"wave_shr", [](int lane, int) { return lane - 1; }},
    };
    for (const auto& [name, pattern] : patterns) {
        const auto n = static_cast<int>(instruction.take_number(name, -1));
        if (n >= 0) return [n, pattern](int lane) { return pattern(lane, n); };
    }
    return nullptr;
}

/// LDS moves the values without storing them. A lane that is switched off gives zero.
void gather(Wave& wave, const Operand& to, const Operand& from, const std::function<unsigned(unsigned)>& source) {
    PerLane<uint32_t> values{};
    const uint32_t* data = wave.vector(from);
    const uint64_t exec = wave.exec();
    for_each_lane(exec, [&](unsigned lane) { values[lane] = exec >> source(lane) & 1 ? data[source(lane)] : 0; });
    uint32_t* result = wave.load_target(to, 0, {0, ++wave.issued[lds_queue], 0});
    for_each_lane(exec, [&](unsigned lane) { result[lane] = values[lane]; });
}

Action bind_row_permutation(Instruction& instruction) {
    const std::vector<unsigned> options = instruction.take_list("op_sel");
    const bool reads_inactive = !options.empty() && options[0], reads_zero = !options.empty() && options[1];
    return [=, operands = instruction.operands, flip = instruction.name == "v_permlanex16_b32" ? 16U : 0U](Wave& wave) {
        PerLane<uint64_t> values;
        wave.read(operands[1], {'u'}, values);
        const uint64_t selectors = wave.scalar(operands[2]) | wave.scalar(operands[3]) << 32, exec = wave.exec();
        uint32_t* result = wave.vector(operands[0]);
        for_each_lane(exec, [&](unsigned lane) {
            const unsigned source = ((lane & ~15U) ^ flip) | (selectors >> (lane % 16 * 4) & 15);
            const bool is_there = reads_inactive || (exec >> source & 1);
            if (is_there || reads_zero) result[lane] = is_there ? values[source] : 0;
        });
    };
}

}  // namespace

std::optional<LanePattern> LanePattern::take(Instruction& instruction) {
    const std::function<int(int)> source = take_source_lanes(instruction);
    if (!source) return std::nullopt;
    LanePattern pattern;
    pattern.reads_zero_ = instruction.take("bound_ctrl") || !instruction.modifiers.contains("row_mask");
    const int64_t rows = instruction.take_number("row_mask", 15), banks = instruction.take_number("bank_mask", 15);
    for (unsigned lane = 0; lane < max_lanes; ++lane) {
        pattern.sources_[lane] = source(static_cast<int>(lane));
        pattern.enabled_ |= static_cast<uint64_t>(rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) << lane;
    }
    return pattern;
}

uint64_t LanePattern::apply(uint64_t exec, PerLane<uint64_t>& values) const {
    const PerLane<uint64_t> before = values;
    uint64_t lanes = exec & enabled_;
    for_each_lane(lanes, [&](unsigned lane) {
        const bool is_there = sources_[lane] >= 0 && (exec >> sources_[lane] & 1);
        values[lane] = is_there ? before[sources_[lane]] : 0;
        if (!is_there && !reads_zero_) lanes &= ~(uint64_t{1} << lane);
    });
    return lanes;
}

Action bind_cross_lane(Instruction& instruction) {
    const std::string& name = instruction.name;
    const std::vector<Operand>& operands = instruction.operands;
    if (name == "v_readlane_b32" || name == "v_readfirstlane_b32") {
        return [=](Wave& wave) {
            const uint64_t lane = operands.size() > 2 ? wave.scalar(operands[2]) : std::countr_zero(wave.exec());
            wave.set_scalar(operands[0], wave.vector(operands[1])[lane % wave.lanes]);
        };
    }
    if (name == "v_writelane_b32") {
        return [=](Wave& wave) {
            wave.vector(operands[0])[wave.scalar(operands[2]) % wave.lanes] = wave.scalar(operands[1]);
        };
    }
    if (name == "v_swap_b32") {
        return [=](Wave& wave) {
            uint32_t *one = wave.vector(operands[0]), *other = wave.vector(operands[1]);
            for_each_lane(wave.exec(), [&](unsigned lane) { std::swap(one[lane], other[lane]); });
        };
    }
    if (name == "v_permlane16_b32" || name == "v_permlanex16_b32") return bind_row_permutation(instruction);
    if (name != "ds_bpermute_b32") return nullptr;
    return [=, offset = instruction.take_number("offset")](Wave& wave) {
        const uint32_t* addresses = wave.vector(operands[1]);
        gather(wave, operands[0], operands[2],
               [&](unsigned lane) { return (addresses[lane] + offset) / 4 % wave.lanes; });
    };
}

}  // namespace amdgpu
