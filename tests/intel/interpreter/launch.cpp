#include "tests/intel/interpreter/launch.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <random>
#include <utility>

#include "support/bits.h"
#include "support/error.h"
#include "tests/intel/interpreter/integers.h"
#include "tests/intel/interpreter/schedule.h"

namespace spirv {
namespace {

using namespace spv;
using zluda::fail;
using zluda::Status;

constexpr unsigned lanes = 32, max_components = 4;
using Mask = uint32_t;
/// One value in each lane.
using Values = std::array<uint64_t, lanes>;

/// Aligned as the largest of OpenCL's types, and at first full of noise.
class Storage {
public:
    Storage(size_t bytes, std::mt19937_64& noise) : bytes_(bytes), lines_(zluda::divide_up(bytes, sizeof(Line))) {
        for (Line& line : lines_) std::ranges::generate(line.words, std::ref(noise));
    }
    uint64_t address() { return reinterpret_cast<uint64_t>(lines_.data()); }
    bool holds(uint64_t start, size_t bytes) { return bytes <= bytes_ && start - address() <= bytes_ - bytes; }

private:
    struct alignas(128) Line {
        uint64_t words[16];
    };
    size_t bytes_;
    std::vector<Line> lines_;
};

struct Group {
    const Launch& launch;
    const std::vector<Step>& steps;
    std::mt19937_64& noise;
    std::array<uint64_t, 3> id;
    std::map<Id, Storage> local;
};

class SubGroup {
public:
    SubGroup(Group& group, uint32_t first_thread)
        : group_(group),
          module_(group.launch.module),
          first_thread_(first_thread),
          values_(module_.bound()),
          waiting_(module_.bound()) {
        for (const Instruction& global : module_.globals()) execute(global);
        for (size_t index = 0; index < group.launch.arguments.size(); ++index) pass_argument(index);
        waiting_[group.steps[0].block->label] = active_;
    }

    /// Returns the group's barrier that it has come to, or null at the end.
    const Instruction* run() {
        for (; step_ < group_.steps.size(); ++step_, next_ = 0) {
            if (next_ == 0 && !enter_block()) continue;
            for (const auto& instructions = block().instructions; next_ < instructions.size();) {
                const Instruction& instruction = instructions[next_++];
                if (instruction.opcode != OpControlBarrier) {
                    execute(instruction);
                } else if (value(instruction.operands[0])[0] == ScopeWorkgroup) {
                    if (~active_) fail(Status::launch_failed, "only part of a sub-group comes to a barrier");
                    return &instruction;
                }
            }
        }
        return nullptr;
    }

private:
    const Block& block() const { return *group_.steps[step_].block; }

    Values& value(Id id, uint32_t component = 0) {
        if (values_[id].empty()) fail(Status::invalid_image, "%{} is used before it is defined", id);
        return values_[id].at(component);
    }

    void each_lane(auto action) const {
        for (Mask left = active_; left; left &= left - 1) action(std::countr_zero(left));
    }

    void define_component(const Instruction& instruction, auto of_lane, uint32_t component) {
        const uint32_t bits = module_.type(instruction.type).bits;
        if (!bits) fail(Status::not_supported, "the interpreter lacks arrays and structures as values");
        values_[instruction.result].resize(module_.type(instruction.type).components);
        Values& result = value(instruction.result, component);
        each_lane([&](unsigned lane) { result[lane] = truncate(of_lane(lane), bits); });
    }

    void define(const Instruction& instruction, auto of_lane) {
        if (module_.type(instruction.type).components > 1)
            fail(Status::not_supported, "the interpreter has vectors only from loads and ballots");
        define_component(instruction, of_lane, 0);
    }

    size_t bytes_of(const Instruction& variable) const {
        return module_.type(module_.type(variable.type).element).bytes;
    }

    void define_private(const Instruction& variable, auto initialise) {
        define(variable, [&](unsigned lane) {
            Storage& storage =
                private_[lane].try_emplace(variable.result, bytes_of(variable), group_.noise).first->second;
            initialise(reinterpret_cast<char*>(storage.address()), lane);
            return storage.address();
        });
    }

    void define_local(const Instruction& variable, size_t bytes) {
        Storage& storage = group_.local.try_emplace(variable.result, bytes, group_.noise).first->second;
        define(variable, [&](unsigned) { return storage.address(); });
    }

    void pass_argument(size_t index) {
        const Instruction& parameter = group_.launch.kernel.parameters.at(index);
        const Argument& argument = group_.launch.arguments[index];
        if (argument.value.empty()) return define_local(parameter, argument.bytes);
        if (argument.bytes != bytes_of(parameter)) fail(Status::invalid_value, "an argument of the wrong size");
        define_private(parameter, [&](char* place, unsigned) { argument.value.copy(place, argument.bytes); });
    }

    void add_variable(const Instruction& variable) {
        const auto is_plain = [&](StorageClass storage) {
            return variable.operands.size() == 1 && variable.operands[0] == storage;
        };
        if (is_plain(StorageClassWorkgroup)) return define_local(variable, bytes_of(variable));
        if (is_plain(StorageClassFunction)) return define_private(variable, [](char*, unsigned) {});
        const BuiltIn built_in = module_.built_in(variable.result);
        if (built_in != BuiltInLocalInvocationId && built_in != BuiltInWorkgroupId)
            fail(Status::not_supported, "the interpreter lacks variables such as %{}", variable.result);
        define_private(variable, [&](char* place, unsigned lane) {
            const std::array<uint64_t, 3> thread{first_thread_ + lane};
            std::memcpy(place, (built_in == BuiltInWorkgroupId ? group_.id : thread).data(), sizeof thread);
        });
    }

    /// Returns whether any lane waits for it.
    bool enter_block() {
        active_ = std::exchange(waiting_[block().label], 0);
        if (!active_) return false;
        step_ = group_.steps[step_].loop_start.value_or(step_);
        // All phis read before any writes.
        const std::vector<Instruction>& phis = block().instructions;
        std::vector<Values> chosen;
        for (; phis[next_].opcode == OpPhi; ++next_) {
            const auto operands = phis[next_].operands;
            Values& choice = chosen.emplace_back();
            each_lane([&](unsigned lane) {
                const auto from = std::ranges::find(operands, came_from_[lane]);
                if (from == operands.end()) fail(Status::invalid_image, "a phi lacks block %{}", came_from_[lane]);
                choice[lane] = value(from[-1])[lane];
            });
        }
        for (size_t index = 0; index < next_; ++index)
            define(phis[index], [&](unsigned lane) { return chosen[index][lane]; });
        return true;
    }

    void branch(auto target_of_lane) {
        each_lane([&](unsigned lane) {
            came_from_[lane] = block().label;
            waiting_[target_of_lane(lane)] |= Mask{1} << lane;
        });
    }

    /// The place of one component of what `pointer` points to. `promise` are the instruction's memory operands.
    void* locate(Id pointer, unsigned lane, uint32_t component, std::span<const uint32_t> promise) {
        const Type& type = module_.type_of(pointer);
        const uint64_t bytes = module_.type(type.element).bits / 8, start = value(pointer)[lane];
        const bool has_alignment = !promise.empty() && (promise[0] & MemoryAccessAlignedMask);
        if (start % (has_alignment ? promise[1] : bytes))
            fail(Status::misaligned_address, "a misaligned access through %{}", pointer);
        const uint64_t address = start + component * bytes;
        const auto holds = [&](auto& variable) { return variable.second.holds(address, bytes); };
        const auto is_in = [&](StorageClass storage) {
            if (storage == StorageClassCrossWorkgroup) return group_.launch.is_global(address, bytes);
            return std::ranges::any_of(storage == StorageClassWorkgroup ? group_.local : private_[lane], holds);
        };
        constexpr StorageClass generic[] = {StorageClassFunction, StorageClassWorkgroup, StorageClassCrossWorkgroup};
        if (type.storage == StorageClassGeneric ? std::ranges::none_of(generic, is_in) : !is_in(type.storage))
            fail(Status::illegal_address, "an access through %{} leaves its storage class", pointer);
        return reinterpret_cast<void*>(address);
    }

    void load(const Instruction& instruction) {
        const Type& type = module_.type(instruction.type);
        for (uint32_t component = 0; component < type.components; ++component) {
            const auto read = [&](unsigned lane) {
                uint64_t bits = 0;
                std::memcpy(&bits, locate(instruction.operands[0], lane, component, instruction.operands.subspan(1)),
                            type.bits / 8);
                return bits;
            };
            define_component(instruction, read, component);
        }
    }

    void store(std::span<const uint32_t> operands) {
        const Type& type = module_.type_of(operands[1]);
        for (uint32_t component = 0; component < type.components; ++component) {
            each_lane([&](unsigned lane) {
                std::memcpy(locate(operands[0], lane, component, operands.subspan(2)),
                            &value(operands[1], component)[lane], type.bits / 8);
            });
        }
    }

    /// Only one kernel is interpreted at a time, and one lane of it.
    void update(const Instruction& atomic, Op operation) {
        const uint32_t bits = module_.type(atomic.type).bits;
        define(atomic, [&](unsigned lane) {
            void* place = locate(atomic.operands[0], lane, 0, {});
            uint64_t before = 0;
            std::memcpy(&before, place, bits / 8);
            const uint64_t after = *compute(operation, bits, before, value(atomic.operands[3])[lane], 0);
            std::memcpy(place, &after, bits / 8);
            return before;
        });
    }

    void compare_and_swap(const Instruction& atomic) {
        const uint32_t bytes = module_.type(atomic.type).bits / 8;
        define(atomic, [&](unsigned lane) {
            void* place = locate(atomic.operands[0], lane, 0, {});
            uint64_t before = 0;
            std::memcpy(&before, place, bytes);
            if (before == value(atomic.operands[5])[lane]) std::memcpy(place, &value(atomic.operands[4])[lane], bytes);
            return before;
        });
    }

    uint64_t address_in_chain(std::span<const uint32_t> operands, unsigned lane) {
        uint64_t address = value(operands[0])[lane];
        const Type* outer = &module_.type_of(operands[0]);
        for (const Id index : operands.subspan(1)) {
            outer = &module_.type(outer->element);
            address += sign_extend(value(index)[lane], module_.type_of(index).bits) * outer->bytes;
        }
        return address;
    }

    void ballot(const Instruction& instruction) {
        Mask votes = 0;
        each_lane([&](unsigned lane) { votes |= value(instruction.operands[1])[lane] << lane; });
        for (uint32_t component = 0; component < max_components; ++component)
            define_component(instruction, [&](unsigned) { return component == 0 ? votes : 0; }, component);
    }

    void execute(const Instruction& instruction) {
        const auto operands = instruction.operands;
        const auto operand = [&](size_t index, unsigned lane) {
            return index < operands.size() ? value(operands[index])[lane] : 0;
        };
        const auto gives = [&](auto of_lane) { define(instruction, of_lane); };
        switch (instruction.opcode) {
        case OpReturn:
        case OpMemoryBarrier:
        case OpLifetimeStart:
        case OpLifetimeStop: return;
        case OpUnreachable: fail(Status::launch_failed, "block %{} was said to be unreachable", block().label);
        case OpBranch: return branch([&](unsigned) { return operands[0]; });
        case OpBranchConditional: return branch([&](unsigned lane) { return operands[operand(0, lane) ? 1 : 2]; });
        case OpUndef: return gives([&](unsigned) { return group_.noise(); });
        case OpConstantNull:
        case OpConstantFalse:
        case OpConstantTrue: return gives([&](unsigned) { return instruction.opcode == OpConstantTrue; });
        case OpConstant: return gives([&](unsigned) { return operands[0] | uint64_t{operands.back()} << 32; });
        case OpVariable: return add_variable(instruction);
        case OpLoad: return load(instruction);
        case OpStore: return store(operands);
        case OpAtomicIAdd: return update(instruction, OpIAdd);
        case OpAtomicCompareExchange: return compare_and_swap(instruction);
        case OpAtomicOr: return update(instruction, OpBitwiseOr);
        case OpPtrAccessChain:
        case OpInBoundsPtrAccessChain: return gives([&](unsigned lane) { return address_in_chain(operands, lane); });
        case OpCompositeExtract: return gives([&](unsigned lane) { return value(operands[0], operands[1])[lane]; });
        case OpGroupNonUniformBallot: return ballot(instruction);
        case OpGroupNonUniformShuffle:
            return gives([&](unsigned lane) {
                const uint64_t source = operand(2, lane);
                return source < lanes && (active_ >> source & 1) ? operand(1, source) : group_.noise();
            });
        case OpExtInst:
            return gives([&](unsigned lane) {
                return compute_opencl(operands[1], module_.type(instruction.type).bits, operand(2, lane),
                                      operand(3, lane));
            });
        default: return calculate(instruction);
        }
    }

    void calculate(const Instruction& instruction) {
        const auto operands = instruction.operands;
        const auto is_scalar = [&](Id id) {
            return id < module_.bound() && module_.type_of(id).bits && module_.type_of(id).components == 1;
        };
        if (operands.empty() || !is_scalar(instruction.result) || !std::ranges::all_of(operands, is_scalar))
            fail(Status::not_supported, "the interpreter lacks opcode {}", static_cast<unsigned>(instruction.opcode));
        const auto operand = [&](size_t index) -> Values& { return value(operands[index % operands.size()]); };
        const Values &a = operand(0), &b = operand(1), &c = operand(2);
        const uint32_t bits = module_.type_of(operands[0]).bits;
        define(instruction, [&](unsigned lane) {
            const std::optional<uint64_t> result = compute(instruction.opcode, bits, a[lane], b[lane], c[lane]);
            return result ? *result : group_.noise();
        });
    }

    Group& group_;
    const Module& module_;
    uint32_t first_thread_;
    std::vector<std::vector<Values>> values_;  ///< by id and component
    std::vector<Mask> waiting_;                ///< by label
    std::array<std::map<Id, Storage>, lanes> private_;
    std::array<Id, lanes> came_from_{};
    Mask active_ = ~Mask{0};
    size_t step_ = 0, next_ = 0;  ///< `next_` counts the block's instructions
};

void run_group(Group group) {
    std::deque<SubGroup> sub_groups;
    for (uint32_t first = 0; first < group.launch.group_size; first += lanes) sub_groups.emplace_back(group, first);
    // Each runs alone to its next barrier, and they take turns at going first, so that a missing barrier shows.
    for (size_t turn = 0;; ++turn) {
        const Instruction* barrier = sub_groups[turn % sub_groups.size()].run();
        for (size_t other = 1; other < sub_groups.size(); ++other) {
            if (sub_groups[(turn + other) % sub_groups.size()].run() != barrier)
                fail(Status::launch_failed, "only part of a group comes to a barrier");
        }
        if (!barrier) return;
    }
}

}  // namespace

void run(const Launch& launch) {
    if (launch.arguments.size() != launch.kernel.parameters.size())
        fail(Status::invalid_value, "a launch with the wrong number of arguments");
    if (launch.group_size == 0 || launch.group_size % lanes)
        fail(Status::not_supported, "the interpreter has only whole sub-groups");
    const std::vector<Step> steps = schedule(launch.kernel);
    std::mt19937_64 noise(launch.group_size);
    for (uint64_t z = 0; z < launch.groups[2]; ++z) {
        for (uint64_t y = 0; y < launch.groups[1]; ++y) {
            for (uint64_t x = 0; x < launch.groups[0]; ++x) run_group({launch, steps, noise, {x, y, z}});
        }
    }
}

}  // namespace spirv
