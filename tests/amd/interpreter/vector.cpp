// Runs an operation across a wave, with all that the encodings add: modifiers, halves, packing, SDWA, DPP and modes.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "tests/amd/interpreter/cross_lane.h"
#include "tests/amd/interpreter/operations.h"

namespace amdgpu {
namespace {

/// A part of a register.
struct Field {
    unsigned shift = 0, bits = 64;
};

struct Source {
    Operand operand;
    Format format;
    Field field;
};

/// One evaluation for each lane. A packed instruction has two, and so has a dual one.
struct Step {
    enum class Rest : uint8_t { preserved, zeroed, sign_extended };

    const Operation* operation;
    unsigned parameter;
    Format result;
    std::vector<Source> sources;
    Operand destination, mask_in, mask_out;
    Field field;
    Rest rest = Rest::preserved;  ///< the destination's bits outside `field`
    std::optional<LanePattern> pattern;
    double scale = 1;
    unsigned indexed = 0;  ///< as in Wave
    bool clamps = false, writes_exec = false, is_scalar = false, quiets_nans = true;
};

struct Outcome {
    PerLane<uint64_t> values;
    uint64_t lanes = 0, mask = 0;
};

bool flushes(const Wave& wave, const Operation& operation, Format format, bool output) {
    if (operation.flags & Operation::keeps_subnormals) return false;
    if (format.letter == 'f' && (operation.flags & Operation::flushes)) return true;
    return !(wave.mode >> (4 + (format.letter == 'f' ? 0 : 2) + output) & 1);
}

uint64_t flushed(uint64_t bits, Format format) {
    const uint64_t exponent = format.letter == 'h' ? 0x7c00 : format.letter == 'f' ? 0x7f800000 : uint64_t{0x7ff} << 52;
    return bits & exponent ? bits : bits & uint64_t{1} << (format.bits() - 1);
}

double value_of(uint64_t bits, Format format) {
    if (format.letter == 'f') return std::bit_cast<float>(static_cast<uint32_t>(bits));
    return format.letter == 'd' ? std::bit_cast<double>(bits) : half_value(bits);
}

uint64_t bits_of(double value, Format format) {
    if (format.letter == 'f') return std::bit_cast<uint32_t>(static_cast<float>(value));
    return format.letter == 'd' ? std::bit_cast<uint64_t>(value) : half_bits(value);
}

void fetch(Wave& wave, const Source& source, bool flush, PerLane<uint64_t>& values) {
    const Operand& operand = source.operand;
    const unsigned bits = source.format.bits();
    const bool is_pair = source.field.shift == 32 && operand.count == 2;
    wave.read(operand, is_pair ? Format{'U'} : source.format, values);
    const uint64_t sign = uint64_t{1} << (bits - 1), field = low_bits(source.field.bits);
    const uint64_t kept = low_bits(bits) & ~(operand.absolute ? sign : 0), flipped = operand.negate ? sign : 0;
    const bool is_signed = source.format.is_signed();
    if (bits >= 32 && source.field.bits == 64 && kept == low_bits(bits) && !flipped && !flush && !is_signed) return;
    for (uint64_t& value : std::span(values).first(wave.lanes)) {
        value = value >> source.field.shift & field;
        if (operand.sign_extend) value = sign_extend(value, source.field.bits);
        value = (value & kept) ^ flipped;
        if (is_signed) value = sign_extend(value, bits);
        if (flush) value = flushed(value, source.format);
    }
}

uint64_t saturated(uint64_t value, Format format) {
    if (format.bits() == 64) throw Violation("a clamped 64-bit integer is not modelled");
    const int64_t lowest = format.is_signed() ? -(int64_t{1} << (format.bits() - 1)) : 0;
    return std::clamp<int64_t>(static_cast<int64_t>(value), lowest,
                               lowest + static_cast<int64_t>(low_bits(format.bits())));
}

void evaluate(Wave& wave, const Step& step, Outcome& outcome) {
    const Operation& operation = *step.operation;
    std::array<PerLane<uint64_t>, 3> bits;
    std::array<Format, 3> formats{};
    for (size_t i = 0; i < step.sources.size(); ++i) {
        formats[i] = step.sources[i].format;
        fetch(wave, step.sources[i], formats[i].is_float() && flushes(wave, operation, formats[i], false), bits[i]);
    }
    outcome.lanes = step.is_scalar ? 1 : step.pattern ? step.pattern->apply(wave.exec(), bits[0]) : wave.exec();
    const uint64_t mask = operation.flags & Operation::reads_mask ? wave.mask(step.mask_in) : 0;
    const bool flush = operation.real && flushes(wave, operation, step.result, true);
    constexpr int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    const unsigned rounding = operation.real ? wave.mode >> (step.result.letter == 'f' ? 0 : 2) & 3 : 0;
    if (rounding) std::fesetround(roundings[rounding]);
    const size_t count = step.sources.size();
    const std::array is_float{formats[0].is_float(), formats[1].is_float(), formats[2].is_float()};
    for_each_lane(outcome.lanes, [&](unsigned number) {
        const auto real = [&](size_t i) { return is_float[i] ? value_of(bits[i][number], formats[i]) : 0; };
        Lane lane{bits[0][number],
                  count > 1 ? bits[1][number] : 0,
                  count > 2 ? bits[2][number] : 0,
                  real(0),
                  real(1),
                  real(2),
                  (mask >> number & 1) != 0,
                  number,
                  step.parameter,
                  step.quiets_nans};
        uint64_t& value = outcome.values[number];
        if (operation.real) {
            const double result = operation.real(lane) * step.scale;
            value = bits_of(!step.clamps ? result : result > 0 ? std::min(result, 1.0) : 0, step.result);
            if (flush) value = flushed(value, step.result);
        } else {
            value = operation.integer(lane);
            if (step.clamps) value = saturated(value, step.result);
        }
        outcome.mask |= uint64_t{lane.carry} << number;
    });
    if (rounding) std::fesetround(FE_TONEAREST);
}

void commit(Wave& wave, const Step& step, const Outcome& outcome) {
    const bool compares = step.result.letter == '-';
    if (step.is_scalar) {
        if (compares) wave.scc = outcome.mask;
        wave.set_scalar(step.destination, outcome.values[0] & low_bits(step.result.bits()));
        return;
    }
    if (step.operation->flags & Operation::writes_mask) wave.set_scalar(step.mask_out, outcome.mask);
    if (step.writes_exec) wave.set_mask_at(sgpr::exec, outcome.mask);
    if (compares) return;
    uint32_t* low = wave.vector(step.destination, step.field.shift / 32);
    if (step.result.bits() == 64) {
        uint32_t* high = wave.vector(step.destination, 1);
        for_each_lane(outcome.lanes, [&](unsigned lane) { high[lane] = outcome.values[lane] >> 32; });
    }
    const unsigned shift = step.field.shift % 32, bits = std::min(step.field.bits, step.result.bits());
    const uint32_t kept = step.rest == Step::Rest::preserved ? ~(low_bits(step.field.bits) << shift) : 0;
    const uint64_t mask = low_bits(bits);
    for_each_lane(outcome.lanes, [&](unsigned lane) {
        const uint64_t value = outcome.values[lane];
        low[lane] = (low[lane] & kept) |
                    (step.rest == Step::Rest::sign_extended ? sign_extend(value, bits) : value & mask) << shift;
    });
}

void execute(Wave& wave, const std::vector<Step>& steps) {
    std::array<Outcome, 2> outcomes;
    for (size_t i = 0; i < steps.size(); ++i) evaluate(wave, steps[i], outcomes[i]);
    for (size_t i = 0; i < steps.size(); ++i) commit(wave, steps[i], outcomes[i]);
}

/// "DWORD", "WORD_n" or "BYTE_n".
Field sdwa_field(const std::string& name) {
    if (name == "DWORD") return {0, 32};
    const unsigned bits = name[0] == 'W' ? 16 : 8;
    return {(name.back() - '0') * bits, bits};
}

unsigned element(const std::vector<unsigned>& list, size_t index, unsigned fallback = 0) {
    return index < list.size() ? list[index] : fallback;
}

Step plain_step(Instruction& instruction, const Operation& operation, const Processor& processor) {
    Step step{&operation, operation.parameter, {operation.formats[0]}};
    step.is_scalar = instruction.name.starts_with("s_") || instruction.name.starts_with("v_s_");
    step.writes_exec = instruction.name.starts_with("v_cmpx");
    step.quiets_nans = processor.generation() < 12;
    step.clamps = instruction.take("clamp").has_value();
    step.scale =
        static_cast<double>(instruction.take_number("mul", 1)) / static_cast<double>(instruction.take_number("div", 1));
    step.pattern = LanePattern::take(instruction);
    const std::vector<Operand>& operands = instruction.operands;
    size_t next = 0;
    if (step.result.letter != '-') step.destination = operands.at(next++);
    const bool names_mask = !step.is_scalar && !(step.writes_exec && processor.generation() >= 10);
    if ((operation.flags & Operation::writes_mask) && names_mask) step.mask_out = operands.at(next++);
    for (const char letter : operation.formats.substr(1)) {
        const bool is_destination = (operation.flags & Operation::accumulates) && step.sources.size() == 2;
        step.sources.push_back({is_destination ? step.destination : operands.at(next++), {letter}});
    }
    const Operand vcc{.kind = Operand::Kind::scalar, .index = sgpr::vcc, .count = 2};
    if (operation.flags & Operation::reads_mask) step.mask_in = next < operands.size() ? operands[next++] : vcc;
    if (next != operands.size()) throw Violation("too many operands for " + instruction.name);
    return step;
}

void select_fields(Step& step, Instruction& instruction, const Processor& processor) {
    const std::vector<unsigned> high = instruction.take_list("op_sel");
    for (size_t i = 0; i < step.sources.size(); ++i) {
        Source& source = step.sources[i];
        if (source.operand.high_half || element(high, i)) source.field = {16, 16};
        if (const auto name = instruction.take(format("src{}_sel", i))) source.field = sdwa_field(*name);
    }
    if (step.result.is_half()) {
        step.field = {step.destination.high_half || (!high.empty() && high.back()) ? 16U : 0U, 16};
        // On GFX9, the instructions that cannot choose a half clear the upper one.
        const std::string& name = instruction.name;
        const bool can_choose = (step.sources.size() == 3 && name.find("legacy") == std::string::npos) ||
                                name == "v_add_i16" || name == "v_sub_i16";
        if (processor.generation() == 9 && !can_choose) step.rest = Step::Rest::zeroed;
    }
    if (const auto name = instruction.take("dst_sel")) step.field = sdwa_field(*name);
    if (const auto rest = instruction.take("dst_unused")) {
        step.rest = *rest == "UNUSED_PAD"    ? Step::Rest::zeroed
                    : *rest == "UNUSED_SEXT" ? Step::Rest::sign_extended
                                             : Step::Rest::preserved;
    }
}

void add_packed(std::vector<Step>& steps, const Step& whole, Instruction& instruction) {
    const unsigned bits = whole.result.bits();
    for (const unsigned half : {0, 1}) {
        const std::vector<unsigned> high = instruction.take_list(half ? "op_sel_hi" : "op_sel");
        const std::vector<unsigned> negate = instruction.take_list(half ? "neg_hi" : "neg_lo");
        Step& step = steps.emplace_back(whole);
        step.field = {half * bits, bits};
        for (size_t i = 0; i < step.sources.size(); ++i) {
            step.sources[i].field = {element(high, i, half) * bits, bits};
            step.sources[i].operand.negate = element(negate, i);
        }
    }
}

/// v_pk_mov_b32 takes its low word from the first source and its high word from the second.
void add_packed_move(std::vector<Step>& steps, Instruction& instruction) {
    const std::vector<unsigned> high = instruction.take_list("op_sel");
    instruction.take("op_sel_hi");
    for (const unsigned half : {0, 1}) {
        const Source source{instruction.operands.at(1 + half), {'u'}, {32 * element(high, half), 32}};
        steps.push_back(
            {find_operation("mov_b32"), 0, {'u'}, {source}, instruction.operands[0], {}, {}, {32 * half, 32}});
    }
}

/// An f32 multiply-add whose sources and result may each be f16.
void add_mixed(std::vector<Step>& steps, Instruction& instruction, const Processor& processor) {
    const char* name = instruction.name.starts_with("v_fma") ? "fma_f32" : "mad_f32";
    Step& step = steps.emplace_back(plain_step(instruction, *find_operation(name), processor));
    const std::vector<unsigned> high = instruction.take_list("op_sel"), is_half = instruction.take_list("op_sel_hi");
    for (size_t i = 0; i < 3; ++i) {
        if (element(is_half, i)) step.sources[i] = {step.sources[i].operand, {'h'}, {16 * element(high, i), 16}};
    }
    if (instruction.name.ends_with("f32")) return;
    step.result = {'h'};
    step.field = {instruction.name.ends_with("hi_f16") ? 16U : 0U, 16};
}

bool add_steps(std::vector<Step>& steps, Instruction& instruction, const Processor& processor) {
    const std::string& name = instruction.name;
    if (name == "v_pk_mov_b32") {
        add_packed_move(steps, instruction);
        return true;
    }
    if (name.starts_with("v_fma_mix") || name.starts_with("v_mad_mix")) {
        add_mixed(steps, instruction, processor);
        return true;
    }
    const bool is_packed = name.starts_with("v_pk_");
    std::string stem = name.substr(is_packed ? 5 : name.starts_with("v_s_") ? 4 : 2);
    if (stem.starts_with("cmpx")) stem.erase(3, 1);
    const unsigned indexed = stem == "movrels_b32" ? 1 : stem == "movreld_b32" ? 8 : 0;
    const Operation* operation = find_operation(indexed && name[0] == 'v' ? "mov_b32" : stem);
    if (!operation) return false;
    Step step = plain_step(instruction, *operation, processor);
    if (is_packed) {
        add_packed(steps, step, instruction);
        return true;
    }
    if (stem == "dot4_i32_iu8" || stem == "dot8_i32_iu4") {
        const std::vector<unsigned> is_signed = instruction.take_list("neg_lo");
        step.parameter = element(is_signed, 0) | element(is_signed, 1) << 1;
    }
    step.indexed = indexed;
    select_fields(step, instruction, processor);
    steps.push_back(std::move(step));
    return true;
}

}  // namespace

Action bind_vector(std::span<Instruction> instructions, const Processor& processor) {
    std::vector<Step> steps;
    for (Instruction& instruction : instructions) {
        if (!add_steps(steps, instruction, processor)) return nullptr;
    }
    return [steps = std::move(steps)](Wave& wave) {
        if (!(wave.indexed | steps[0].indexed)) return execute(wave, steps);
        std::vector<Step> moved = steps;
        for (Step& step : moved) {
            const unsigned indexed = wave.indexed | step.indexed;
            for (size_t i = 0; i < step.sources.size(); ++i) {
                if (indexed >> i & 1) step.sources[i].operand.index += wave.scalars[sgpr::m0];
            }
            if (indexed & 8) step.destination.index += wave.scalars[sgpr::m0];
        }
        execute(wave, moved);
    };
}

}  // namespace amdgpu
