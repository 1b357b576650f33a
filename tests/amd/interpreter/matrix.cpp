// WMMA and MFMA, of 16 by 16. Every lane 16c + i holds row i of A and column i of B or part c of them, and a part of
// column i of the result.
#include <algorithm>

#include "tests/amd/interpreter/wave.h"

namespace amdgpu {
namespace {

using Line = std::array<double, 16>;
using Element = double (*)(uint32_t);

/// On GFX11 both lanes hold the whole line. On GFX12 each holds half of it.
Line line_of(Wave& wave, const Operand& operand, unsigned line, unsigned bits, Element value) {
    const unsigned per_word = 32 / bits, per_lane = operand.count * per_word;
    Line elements{};
    for (unsigned k = 0; k < 16; ++k) {
        const uint32_t* lanes = wave.vector(operand, k % per_lane / per_word);
        if (per_lane == 16 && lanes[line] != lanes[line + 16]) throw Violation("the halves of a WMMA operand differ");
        elements[k] = value(lanes[line + k / per_lane * 16] >> (k % per_word * bits));
    }
    return elements;
}

double signed_byte_value(uint32_t bits) { return static_cast<double>(sign_extend(bits, 8)); }
double brain_value(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

uint32_t added(Wave& wave, const Operand& sums, unsigned word, unsigned lane, double product, bool is_integer) {
    const uint32_t start = sums.kind == Operand::Kind::vector ? wave.vector(sums, word)[lane] : wave.scalar(sums);
    return is_integer ? start + static_cast<int32_t>(product)
                      : std::bit_cast<uint32_t>(static_cast<float>(product + std::bit_cast<float>(start)));
}

Action bind_mfma(const std::vector<Operand>& operands, unsigned bits, Element value) {
    return [=](Wave& wave) {
        // Hardware ignores the mask, and would spoil the other lanes' registers.
        if (wave.exec() != ~uint64_t{0}) throw Violation("MFMA with lanes switched off");
        const auto element = [&](const Operand& operand, unsigned line, unsigned k) {
            return value(wave.vector(operand, k * bits / 32 % 2)[line + k * bits / 64 * 16] >> k * bits % 32);
        };
        std::array<std::array<uint32_t, 64>, 4> results{};
        for (unsigned word = 0; word < 4; ++word) {
            for (unsigned lane = 0; lane < 64; ++lane) {
                double sum = 0;
                for (unsigned k = 0; k < 256 / bits; ++k)
                    sum += element(operands[1], lane / 16 * 4 + word, k) * element(operands[2], lane % 16, k);
                results[word][lane] = added(wave, operands[3], word, lane, sum, bits == 8);
            }
        }
        for (unsigned word = 0; word < 4; ++word) std::ranges::copy(results[word], wave.vector(operands[0], word));
    };
}

}  // namespace

Action bind_matrix(Instruction& instruction, const Processor& processor) {
    if (instruction.name == "v_mfma_f32_16x16x16_f16")
        return bind_mfma(instruction.operands, 16, [](uint32_t bits) { return half_value(bits); });
    if (instruction.name == "v_mfma_f32_16x16x16_bf16") return bind_mfma(instruction.operands, 16, brain_value);
    if (instruction.name == "v_mfma_i32_16x16x32_i8") return bind_mfma(instruction.operands, 8, signed_byte_value);
    const bool is_integer = instruction.name == "v_wmma_i32_16x16x16_iu8";
    std::array<Element, 2> values{};
    if (is_integer) {
        const std::vector<unsigned> is_signed = instruction.take_list("neg_lo");
        for (size_t i = 0; i < 2; ++i) {
            values[i] = [](uint32_t bits) -> double { return bits & 255; };
            if (!is_signed.empty() && is_signed[i]) values[i] = signed_byte_value;
        }
    } else if (instruction.name == "v_wmma_f32_16x16x16_f16") {
        values.fill([](uint32_t bits) { return half_value(bits); });
    } else if (instruction.name == "v_wmma_f32_16x16x16_bf16") {
        values.fill(brain_value);
    } else {
        return nullptr;
    }
    return [=, operands = instruction.operands, interleaves = processor.generation() == 11](Wave& wave) {
        if (wave.exec() != low_bits(32)) throw Violation("WMMA with lanes switched off");
        std::array<Line, 16> rows{}, columns{};
        for (unsigned line = 0; line < 16; ++line) {
            rows[line] = line_of(wave, operands[1], line, is_integer ? 8 : 16, values[0]);
            columns[line] = line_of(wave, operands[2], line, is_integer ? 8 : 16, values[1]);
        }
        std::array<std::array<uint32_t, 32>, 8> results{};
        for (unsigned word = 0; word < 8; ++word) {
            for (unsigned lane = 0; lane < 32; ++lane) {
                const Line& row = rows[interleaves ? 2 * word + lane / 16 : lane / 16 * 8 + word];
                double sum = 0;
                for (unsigned k = 0; k < 16; ++k) sum += row[k] * columns[lane % 16][k];
                results[word][lane] = added(wave, operands[3], word, lane, sum, is_integer);
            }
        }
        for (unsigned word = 0; word < 8; ++word) std::ranges::copy(results[word], wave.vector(operands[0], word));
    };
}

}  // namespace amdgpu
