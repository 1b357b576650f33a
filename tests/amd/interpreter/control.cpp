// Branches, waits, barriers and hardware registers.
#include <chrono>
#include <utility>

#include "tests/amd/interpreter/wave.h"

namespace amdgpu {
namespace {

/// The reference clock runs at 100 MHz.
uint64_t real_time() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(10); }

void require_stores_done(const Wave& wave) {
    if (wave.last_lds_store > wave.completed[lds_queue]) throw Violation("a barrier overtakes a store to LDS");
}

/// Hints, cache control, and waits for what takes effect at once here.
bool has_no_effect(std::string_view name) {
    for (const std::string_view prefix :
         {"s_nop", "v_nop", "s_clause", "s_delay_alu", "s_waitcnt_depctr", "s_wait_alu", "s_waitcnt_vscnt", "s_setprio",
          "s_wait_expcnt", "s_wait_samplecnt", "s_wait_bvhcnt", "s_inst_prefetch", "s_set_inst_prefetch_distance",
          "buffer_gl", "buffer_inv", "buffer_wb", "global_wb", "s_dcache_inv"}) {
        if (name.starts_with(prefix)) return true;
    }
    return name == "s_wait_storecnt";
}

Action bind_wait(Instruction& instruction) {
    const std::string& name = instruction.name;
    // It loads nothing, but RDNA 4 counts it among the loads.
    if (name == "global_inv") {
        instruction.take("scope");
        return [](Wave& wave) { ++wave.issued[vector_queue]; };
    }
    std::array<int64_t, queue_count> limits{-1, -1, -1};
    const int64_t count = instruction.operands.empty() ? 0 : instruction.operands.back().integer;
    if (name == "s_waitcnt") {
        instruction.take("expcnt");
        limits[vector_queue] = instruction.take_number("vmcnt", -1);
        limits[lds_queue] = limits[scalar_queue] = instruction.take_number("lgkmcnt", -1);
    } else if (name == "s_wait_loadcnt") {
        limits[vector_queue] = count;
    } else if (name == "s_wait_kmcnt") {
        limits[scalar_queue] = count;
    } else if (name == "s_wait_dscnt" || name == "s_wait_storecnt_dscnt") {
        limits[lds_queue] = count & 63;
    } else if (name == "s_wait_loadcnt_dscnt") {
        limits = {count >> 8 & 63, count & 63, -1};
    } else {
        return nullptr;
    }
    return [=](Wave& wave) {
        for (const Queue queue : {vector_queue, lds_queue, scalar_queue}) {
            if (limits[queue] >= 0) wave.wait(queue, limits[queue]);
        }
    };
}

Action bind_branch(const Instruction& instruction) {
    static const std::map<std::string, bool (*)(const Wave&)> conditions = {
        {"s_branch", [](const Wave&) { return true; }},
        {"s_cbranch_scc0", [](const Wave& wave) { return !wave.scc; }},
        {"s_cbranch_scc1", [](const Wave& wave) { return wave.scc; }},
        {"s_cbranch_vccz", [](const Wave& wave) { return wave.mask_at(sgpr::vcc) == 0; }},
        {"s_cbranch_vccnz", [](const Wave& wave) { return wave.mask_at(sgpr::vcc) != 0; }},
        {"s_cbranch_execz", [](const Wave& wave) { return wave.exec() == 0; }},
        {"s_cbranch_execnz", [](const Wave& wave) { return wave.exec() != 0; }},
    };
    const std::vector<Operand>& operands = instruction.operands;
    if (const auto found = conditions.find(instruction.name); found != conditions.end()) {
        return [taken = found->second, distance = 4 * sign_extend(operands.at(0).integer, 16)](Wave& wave) {
            if (taken(wave)) wave.pc += distance;
        };
    }
    if (instruction.name == "s_getpc_b64") return [=](Wave& wave) { wave.set_scalar(operands[0], wave.pc); };
    if (instruction.name == "s_setpc_b64") return [=](Wave& wave) { wave.pc = wave.scalar(operands[0], {'U'}); };
    if (instruction.name != "s_swappc_b64") return nullptr;
    return [=](Wave& wave) { wave.set_scalar(operands[0], std::exchange(wave.pc, wave.scalar(operands[1], {'U'}))); };
}

Action set_mode(const Operand& value, unsigned offset, unsigned bits) {
    return [=](Wave& wave) {
        const uint32_t field = low_bits(bits) << offset;
        wave.mode = (wave.mode & ~field) | (wave.scalar(value) << offset & field);
    };
}

Action bind_hardware_register(const Instruction& instruction) {
    const std::vector<Operand>& operands = instruction.operands;
    if (instruction.name == "s_round_mode") return set_mode(operands.at(0), 0, 4);
    if (instruction.name == "s_denorm_mode") return set_mode(operands.at(0), 4, 4);
    const bool sets = instruction.name.starts_with("s_setreg");
    if (!sets && instruction.name != "s_getreg_b32") return nullptr;
    // "hwreg(NAME)" or "hwreg(NAME, offset, bits)".
    const std::string& text = operands.at(sets ? 0 : 1).text;
    const auto names = [&](const char* part) { return text.find(part) != std::string::npos; };
    const unsigned offset = names(",") ? std::stoi(text.substr(text.find(',') + 1)) : 0;
    const unsigned bits = names(",") ? std::stoi(text.substr(text.rfind(',') + 1)) : 32;
    if (sets && names("FLAT_SCR")) return [](Wave&) {};
    if (sets) return names("_MODE") ? set_mode(operands.at(1), offset, bits) : nullptr;
    if (!names("_MODE") && !names("SHADER_CYCLES")) return nullptr;
    return [=, is_mode = names("_MODE"), shift = offset + (names("_HI") ? 32 : 0)](Wave& wave) {
        wave.set_scalar(operands[0], (is_mode ? wave.mode : wave.clock) >> shift & low_bits(bits));
    };
}

}  // namespace

Action bind_control(Instruction& instruction, const Processor& processor) {
    const std::string& name = instruction.name;
    const std::vector<Operand>& operands = instruction.operands;
    const std::string last = operands.empty() ? "" : operands.back().text;
    if (has_no_effect(name) || last == "sendmsg(MSG_DEALLOC_VGPRS)") {
        instruction.modifiers.clear();
        return [](Wave&) {};
    }
    if (name == "s_set_gpr_idx_off") return [](Wave& wave) { wave.indexed = 0; };
    if (name == "s_set_gpr_idx_on") {
        unsigned indexed = 0;
        for (const char* role : {"DST", "SRC2", "SRC1", "SRC0"})
            indexed = 2 * indexed + (last.find(role) != std::string::npos);
        return [=](Wave& wave) {
            wave.scalars[sgpr::m0] = wave.scalar(operands[0]) & 255;
            wave.indexed = indexed;
        };
    }
    if (name == "s_endpgm") return [](Wave& wave) { wave.state = Wave::State::ended; };
    if (name == "s_sleep") return [](Wave& wave) { wave.state = Wave::State::sleeping; };
    if (name == "s_trap") return [](Wave&) { throw Fault(true, "trap"); };
    if (name == "s_memtime") return [=](Wave& wave) { wave.set_scalar(operands[0], wave.clock); };
    if (name == "s_memrealtime" || last == "sendmsg(MSG_RTN_GET_REALTIME)") {
        return [=](Wave& wave) { wave.set_scalar(operands[0], real_time()); };
    }
    if (name == "s_barrier_signal" && last == "-1") {
        return [](Wave& wave) {
            require_stores_done(wave);
            wave.has_signalled = true;
        };
    }
    if (name == "s_barrier" || name == "s_barrier_wait") {
        return [split = processor.generation() >= 12](Wave& wave) {
            if (!split) require_stores_done(wave);
            if (split && !std::exchange(wave.has_signalled, false)) throw Violation("a barrier that was not signalled");
            wave.state = Wave::State::at_barrier;
        };
    }
    if (Action action = bind_wait(instruction)) return action;
    if (Action action = bind_branch(instruction)) return action;
    return bind_hardware_register(instruction);
}

}  // namespace amdgpu
