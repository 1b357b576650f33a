#include "tests/intel/interpreter/schedule.h"

#include <set>

#include "support/error.h"

namespace spirv {
namespace {

using Labels = std::set<Id>;

std::span<const Id> successors(const Block& block) {
    const Instruction& last = block.instructions.back();
    if (last.opcode == spv::OpBranch) return last.operands;
    return last.opcode == spv::OpBranchConditional ? last.operands.subspan(1, 2) : std::span<const Id>();
}

class Scheduler {
public:
    explicit Scheduler(const Kernel& kernel) : entry_(kernel.blocks.at(0).label) {
        for (const Block& block : kernel.blocks) blocks_[block.label] = &block;
        visit(entry_);
        for (const auto& [latch, header] : back_edges_) add_to_loop(header, latch);
    }

    std::vector<Step> steps() && {
        place_all(nullptr);
        return std::move(steps_);
    }

private:
    void visit(Id label) {
        seen_.insert(label);
        path_.insert(label);
        for (const Id next : successors(*blocks_.at(label))) {
            predecessors_[next].push_back(label);
            if (path_.contains(next)) back_edges_.emplace_back(label, next);
            if (!seen_.contains(next)) visit(next);
        }
        path_.erase(label);
        order_.insert(order_.begin(), label);
    }

    void add_to_loop(Id header, Id member) {
        if (!loops_[header].insert(member).second || member == header) return;
        if (member == entry_) zluda::fail(zluda::Status::not_supported, "the loop at %{} has another entry", header);
        for (const Id before : predecessors_[member]) add_to_loop(header, before);
    }

    void place_all(const Labels* members) {
        for (const Id label : order_) {
            if ((members && !members->contains(label)) || !placed_.insert(label).second) continue;
            const size_t start = steps_.size();
            steps_.push_back({blocks_[label]});
            if (!loops_.contains(label)) continue;
            place_all(&loops_[label]);
            steps_.push_back({blocks_[label], start});
        }
    }

    Id entry_;
    std::map<Id, const Block*> blocks_;
    std::map<Id, std::vector<Id>> predecessors_;
    std::vector<std::pair<Id, Id>> back_edges_;
    std::map<Id, Labels> loops_;  ///< by header
    std::vector<Id> order_;       ///< reverse post-order
    Labels seen_, path_, placed_;
    std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> schedule(const Kernel& kernel) { return Scheduler(kernel).steps(); }

}  // namespace spirv
