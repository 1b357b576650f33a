#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "tests/amd/interpreter/instruction.h"

namespace amdgpu {
namespace {

/// Replacements within a name, in order. '^' and '$' stand for its ends.
constexpr std::pair<std::string_view, std::string_view> spellings[] = {
    {"_e32$", "$"},
    {"_e64_dpp$", "$"},
    {"_e64$", "$"},
    {"_dpp$", "$"},
    {"_sdwa$", "$"},
    {"^v_dual_", "^v_"},
    {"_nc_", "_"},
    {"_num_", "_"},
    {"and_not1", "andn2"},
    {"or_not1", "orn2"},
    {"and_not0", "andn1"},
    {"^s_add_co_ci", "^s_addc"},
    {"^s_sub_co_ci", "^s_subb"},
    {"^s_add_co_", "^s_add_"},
    {"^s_sub_co_", "^s_sub_"},
    {"^s_addk_co_", "^s_addk_"},
    {"^v_addc_co", "^v_add_co_ci"},
    {"^v_subb_co", "^v_sub_co_ci"},
    {"^v_subbrev_co", "^v_subrev_co_ci"},
    {"^v_mad_co_", "^v_mad_"},
    {"_ff1_i32", "_ctz_i32"},
    {"_flbit_i32_b32", "_clz_i32_u32"},
    {"_flbit_i32_b64", "_clz_i32_u64"},
    {"_flbit_i32", "_cls_i32"},
    {"_ffbh_u32", "_clz_i32_u32"},
    {"_ffbl_b32", "_ctz_i32_b32"},
    {"_ffbh_i32", "_cls_i32"},
    {"_pkrtz_", "_pk_rtz_"},
    {"^v_accvgpr_read", "^v_mov"},
    {"^v_accvgpr_write", "^v_mov"},
    {"^v_accvgpr_mov", "^v_mov"},
    {"^ds_read2st64", "^ds_load_2addr_stride64"},
    {"^ds_write2st64", "^ds_store_2addr_stride64"},
    {"^ds_read2", "^ds_load_2addr"},
    {"^ds_write2", "^ds_store_2addr"},
    {"^ds_read", "^ds_load"},
    {"^ds_write", "^ds_store"},
    {"^ds_wrxchg", "^ds_swap"},
    {"^ds_storexchg", "^ds_swap"},
    {"dwordx16", "b512"},
    {"dwordx8", "b256"},
    {"dwordx4", "b128"},
    {"dwordx3", "b96"},
    {"dwordx2", "b64"},
    {"dword", "b32"},
    {"load_ubyte", "load_u8"},
    {"load_sbyte", "load_i8"},
    {"load_ushort", "load_u16"},
    {"load_sshort", "load_i16"},
    {"load_short", "load_b16"},
    {"store_byte", "store_b8"},
    {"store_short", "store_b16"},
};

std::string common_spelling(std::string_view mnemonic) {
    std::string name = format("^{}$", mnemonic);
    for (const auto& [from, to] : spellings) {
        if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
    }
    return name.substr(1, name.size() - 2);
}

bool unwrap(std::string_view& text, std::string_view before, std::string_view after) {
    if (!text.starts_with(before) || !text.ends_with(after)) return false;
    text = text.substr(before.size(), text.size() - before.size() - after.size());
    return true;
}

bool parse_register(std::string_view text, Operand& operand) {
    using Kind = Operand::Kind;
    constexpr std::pair<std::string_view, unsigned> pairs[] = {
        {"vcc", sgpr::vcc}, {"exec", sgpr::exec}, {"flat_scratch", sgpr::flat_scratch}};
    for (const auto& [name, index] : pairs) {
        if (!text.starts_with(name)) continue;
        operand.kind = Kind::scalar;
        operand.index = index + text.ends_with("_hi");
        operand.count = text == name ? 2 : 1;
        return true;
    }
    constexpr std::tuple<std::string_view, Kind, unsigned> files[] = {{"v", Kind::vector, 0},
                                                                      {"a", Kind::vector, first_accumulator},
                                                                      {"s", Kind::scalar, 0},
                                                                      {"m", Kind::scalar, sgpr::m0},
                                                                      {"ttmp", Kind::scalar, sgpr::ttmp}};
    for (const auto& [prefix, kind, first] : files) {
        std::string_view rest = text;
        if (!unwrap(rest, prefix, "")) continue;
        const bool is_range = unwrap(rest, "[", "]");
        if (rest.empty() || !std::isdigit(rest[0])) continue;
        const unsigned index = std::stoi(std::string(rest));
        operand.kind = kind;
        operand.index = first + index;
        operand.count = is_range ? std::stoi(std::string(rest.substr(rest.find(':') + 1))) - index + 1 : 1;
        operand.high_half = rest.ends_with(".h");
        return true;
    }
    return false;
}

Operand parse_operand(std::string_view text) {
    using Kind = Operand::Kind;
    Operand operand{.text = std::string(text)};
    operand.negate = unwrap(text, "neg(", ")") || (text.size() > 1 && !std::isdigit(text[1]) && unwrap(text, "-", ""));
    operand.absolute = unwrap(text, "|", "|");
    operand.sign_extend = unwrap(text, "sext(", ")");
    unwrap(text, "lit(", ")");
    if (text == "null" || text == "off" || parse_register(text, operand)) return operand;
    if (text == "src_scc") {
        operand.kind = Kind::scc;
    } else if (text == "src_shared_base" || text == "src_private_base") {
        operand.kind = Kind::aperture;
        operand.integer = text == "src_shared_base" ? shared_aperture : private_aperture;
    } else if (!std::isdigit(text[0]) && text[0] != '-') {
        operand.kind = Kind::symbol;
    } else if (text.find('.') != std::string::npos) {
        operand.kind = Kind::real;
        // The one inline constant that is not a short decimal is printed rounded.
        const bool is_inverse_turn = text.starts_with("0.159");
        operand.real = is_inverse_turn ? 0x1.45f306dc9c882p-3 : std::stoi(std::string(text)) + 0.0;
        if (text.ends_with(".5")) operand.real = text[0] == '-' ? -0.5 : 0.5;
    } else {
        operand.kind = text.find('x') != std::string::npos ? Kind::literal : Kind::integer;
        operand.integer = static_cast<int64_t>(std::stoull(std::string(text), nullptr, 0));
    }
    return operand;
}

/// Words are parted by spaces outside brackets. An operand comes first or after a comma; the rest are modifiers.
Instruction parse(std::string_view text) {
    std::vector<std::string> words(1);
    int depth = 0;
    for (const char letter : text) {
        depth += (letter == '(' || letter == '[') - (letter == ')' || letter == ']');
        if (depth || !std::isspace(letter)) {
            words.back() += letter;
        } else if (!words.back().empty()) {
            words.emplace_back();
        }
    }
    if (words.back().empty()) words.pop_back();
    Instruction instruction{.name = common_spelling(words.at(0))};
    bool is_operand = instruction.name != "s_waitcnt" && words.size() > 1 && !words[1].starts_with("scope:");
    for (const std::string& word : std::span(words).subspan(1)) {
        if (is_operand) {
            is_operand = word.ends_with(',');
            instruction.operands.push_back(parse_operand(std::string_view(word).substr(0, word.size() - is_operand)));
        } else {
            const size_t end = std::min(word.find_first_of(":("), word.size());
            instruction.modifiers[word.substr(0, end)] = word.substr(std::min(end + 1, word.size()));
        }
    }
    return instruction;
}

Category category_of(std::string_view name) {
    if (name.starts_with("scratch_") || name.starts_with("buffer_load") || name.starts_with("buffer_store")) {
        return Category::scratch;
    }
    if (name.starts_with("flat_")) return Category::flat;
    if (name.starts_with("v_")) return Category::vector;
    for (const std::string_view prefix : {"s_wait", "s_delay_alu", "s_nop", "s_clause"}) {
        if (name.starts_with(prefix)) return Category::bookkeeping;
    }
    return name.starts_with("s_") && !name.starts_with("s_load") ? Category::scalar : Category::memory;
}

Action bind_any(std::span<Instruction> parts, const Processor& processor) {
    if (parts.size() == 1) {
        if (Action action = bind_control(parts[0], processor)) return action;
        if (Action action = bind_scalar(parts[0])) return action;
        if (Action action = bind_cross_lane(parts[0])) return action;
        if (Action action = bind_matrix(parts[0], processor)) return action;
        if (Action action = bind_memory(parts[0], processor)) return action;
    }
    return bind_vector(parts, processor);
}

}  // namespace

std::optional<std::string> Instruction::take(std::string_view modifier) {
    const auto found = modifiers.find(modifier);
    if (found == modifiers.end()) return std::nullopt;
    return modifiers.extract(found).mapped();
}

int64_t Instruction::take_number(std::string_view modifier, int64_t fallback) {
    const std::optional<std::string> text = take(modifier);
    return text ? std::stoll(*text, nullptr, 0) : fallback;
}

std::vector<unsigned> Instruction::take_list(std::string_view modifier) {
    std::vector<unsigned> digits;
    for (const char letter : take(modifier).value_or("")) {
        if (std::isdigit(letter)) digits.push_back(letter - '0');
    }
    return digits;
}

bool Instruction::consume(std::string_view prefix) {
    if (!name.starts_with(prefix)) return false;
    name.erase(0, prefix.size());
    return true;
}

Decoder::Decoder(Processor processor) : processor_(std::move(processor)) {
    static std::once_flag once;
    std::call_once(once, [] {
        LLVMInitializeAMDGPUTargetInfo();
        LLVMInitializeAMDGPUTargetMC();
        LLVMInitializeAMDGPUDisassembler();
    });
    disassembler_ = LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", processor_.name.c_str(), nullptr, 0, nullptr, nullptr);
    if (!disassembler_) throw Violation("LLVM has no disassembler for " + processor_.name);
}

Decoder::~Decoder() { LLVMDisasmDispose(disassembler_); }

Decoded Decoder::decode(std::span<const std::byte> code) const {
    std::array<char, 512> buffer{};
    auto* bytes = reinterpret_cast<uint8_t*>(const_cast<std::byte*>(code.data()));
    Decoded decoded;
    decoded.bytes = LLVMDisasmInstruction(disassembler_, bytes, code.size(), 0, buffer.data(), buffer.size());
    if (decoded.bytes == 0) throw Violation("bytes that are no instruction");
    decoded.text = buffer.data() + (buffer[0] == '\t');
    const size_t joint = decoded.text.find(" :: ");
    std::vector<Instruction> parts{parse(std::string_view(decoded.text).substr(0, joint))};
    if (joint != std::string::npos) parts.push_back(parse(std::string_view(decoded.text).substr(joint + 4)));
    decoded.category = category_of(parts[0].name);
    decoded.action = bind_any(parts, processor_);
    if (!decoded.action) throw Violation(format("unknown opcode in '{}'", decoded.text));
    for (const Instruction& part : parts) {
        if (!part.modifiers.empty()) throw Violation(format("unknown modifier in '{}'", decoded.text));
    }
    return decoded;
}

}  // namespace amdgpu
