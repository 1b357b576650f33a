// WMMA in waves of 32. Lane i and lane i + 16 hold row i of A and column i of B, and share column i of the result.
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

}  // namespace

Action bind_matrix(Instruction& instruction, const Processor& processor) {
    const bool is_integer = instruction.name == "v_wmma_i32_16x16x16_iu8";
    std::array<Element, 2> values{};
    if (is_integer) {
        const std::vector<unsigned> is_signed = instruction.take_list("neg_lo");
        for (size_t i = 0; i < 2; ++i) {
            values[i] = [](uint32_t bits) -> double { return bits & 255; };
            if (!is_signed.empty() && is_signed[i])
                values[i] = [](uint32_t bits) { return static_cast<double>(sign_extend(bits, 8)); };
        }
    } else if (instruction.name == "v_wmma_f32_16x16x16_f16") {
        values.fill([](uint32_t bits) { return half_value(bits); });
    } else if (instruction.name == "v_wmma_f32_16x16x16_bf16") {
        values.fill([](uint32_t bits) -> double { return std::bit_cast<float>(bits << 16); });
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
                const uint32_t start = operands[3].kind == Operand::Kind::vector ? wave.vector(operands[3], word)[lane]
                                                                                 : wave.scalar(operands[3]);
                results[word][lane] =
                    is_integer ? start + static_cast<int32_t>(sum)
                               : std::bit_cast<uint32_t>(static_cast<float>(sum + std::bit_cast<float>(start)));
            }
        }
        for (unsigned word = 0; word < 8; ++word) std::ranges::copy(results[word], wave.vector(operands[0], word));
    };
}

}  // namespace amdgpu
