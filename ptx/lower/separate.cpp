#include "ptx/lower/separate.h"

#include <algorithm>
#include <map>
#include <set>

#include "ptx/syntax/function.h"
#include "ptx/syntax/table.h"

namespace zluda::ptx {
namespace {

using Kind = Operand::Kind;

/// The array's address is in %SPL and %SP. `add.u64 r, %SP, n` is how a variable's address is taken, and nothing else:
/// an offset within a variable is added to that result, or stands in an address, as `[%SP+n]`.
class Frame {
public:
    Frame(Function& function, uint32_t variable) : function_(function), variable_(variable) {}

    /// Returns false if the array is used in any other way.
    bool find_uses() {
        for (const Instruction& instruction : function_.instructions) {
            const std::span<Operand> operands(function_.operands.data() + instruction.first_operand,
                                              instruction.operand_count);
            const std::string& text = instruction.spelling->text;
            if ((text == "mov.u64" || text == "cvta.local.u64") && is_frame(operands[1])) {
                if (instruction.guard != Instruction::unguarded || !registers_.insert(operands[0].index).second)
                    return false;
            } else if (text == "add.u64" && is_frame(operands[1]) && operands[2].is(Kind::constant) &&
                       !is_frame(operands[0])) {
                if (!add_use(operands[1], operands[2].value)) return false;
                parts_[operands[2].value];
            } else if (!std::ranges::all_of(operands, [this](Operand& operand) { return note(operand); })) {
                return false;
            }
        }
        return true;
    }

    void split() {
        const Declaration whole = function_.variables[variable_];
        parts_[0];
        // A variable whose address is never taken shares the part of the one before it, and must stay aligned.
        for (const int64_t offset : direct_offsets_) {
            auto& [start, part] = *std::prev(parts_.upper_bound(offset));
            part.padding = start % whole.alignment;
        }
        for (auto next = parts_.begin(); next != parts_.end();) {
            auto& [start, part] = *next++;
            part.variable = function_.variables.size();
            Declaration& own = function_.variables.emplace_back(whole);
            own.dimensions = {(next == parts_.end() ? whole.bytes() : next->first) - start + part.padding};
        }
        for (const auto& [base, offset] : uses_) {
            const auto& [start, part] = *std::prev(parts_.upper_bound(*offset));
            *base = {.kind = Kind::variable, .index = part.variable};
            *offset += part.padding - start;
        }
    }

private:
    struct Part {
        uint32_t variable = 0, padding = 0;
    };

    uint64_t bytes() const { return function_.variables[variable_].bytes(); }

    bool is_frame(const Operand& operand) const {
        return operand.is(Kind::reg) ? registers_.contains(operand.index)
                                     : operand.is(Kind::variable) && operand.index == variable_;
    }

    bool add_use(Operand& base, int64_t& offset) {
        uses_.emplace_back(&base, &offset);
        return base.value == 0 && static_cast<uint64_t>(offset) < bytes();
    }

    bool note(Operand& operand) {
        if (operand.is(Kind::address) && operand.count == 1 && is_frame(function_.operands[operand.index])) {
            direct_offsets_.push_back(operand.value);
            return add_use(function_.operands[operand.index], operand.value);
        }
        return std::ranges::none_of(function_.elements_of(operand),
                                    [this](const Operand& each) { return is_frame(each); });
    }

    Function& function_;
    const uint32_t variable_;
    std::set<uint32_t> registers_;
    std::map<int64_t, Part> parts_;  ///< by their starts
    std::vector<int64_t> direct_offsets_;
    std::vector<std::pair<Operand*, int64_t*>> uses_;
};

}  // namespace

void split_frame(Function& function) {
    const auto depot = std::ranges::find_if(function.variables, [](const Declaration& variable) {
        return variable.space == Space::local && variable.name.text.starts_with("__local_depot") &&
               variable.type == Type::b8 && variable.vector == 1;
    });
    if (depot == function.variables.end() || !function.refusal.empty()) return;
    Frame frame(function, depot - function.variables.begin());
    if (frame.find_uses()) frame.split();
}

}  // namespace zluda::ptx
