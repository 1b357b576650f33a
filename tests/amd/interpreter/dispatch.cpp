#include "tests/amd/interpreter/dispatch.h"

#include <algorithm>
#include <cstring>
#include <list>

#include "support/bits.h"
#include "tests/amd/interpreter/wave.h"

namespace amdgpu {
namespace {

/// HSA's kernel dispatch packet.
struct Packet {
    uint16_t header, dimensions, block[3], reserved;
    uint32_t grid_threads[3], scratch_bytes, lds_bytes;
    uint64_t kernel, arguments, unused[2];
};

struct Group {
    std::vector<std::byte> lds;
    std::vector<Wave> waves;
};

uint32_t field(uint32_t word, unsigned shift, unsigned bits) { return word >> shift & low_bits(bits); }

class Grid {
public:
    Grid(Dispatch dispatch, const Processor& processor, Memory& memory)
        : dispatch_(std::move(dispatch)), kernel_(*dispatch_.kernel), processor_(processor), memory_(memory) {
        scratch_bytes_ =
            std::max(kernel_.descriptor.scratch_bytes, kernel_.has_dynamic_stack ? dispatch_.stack_bytes : 0);
        fill_hidden_arguments();
        Packet packet{.dimensions = 3, .scratch_bytes = scratch_bytes_, .lds_bytes = lds_bytes()};
        for (unsigned axis = 0; axis < 3; ++axis) {
            packet.block[axis] = dispatch_.block[axis];
            packet.grid_threads[axis] = dispatch_.grid[axis] * dispatch_.block[axis];
        }
        const std::lock_guard lock(memory_);
        constants_ =
            memory_.allocate(sizeof packet + zluda::align_up(dispatch_.arguments.size(), 16), Region::Kind::constant);
        packet.arguments = constants_.address + sizeof packet;
        std::memcpy(constants_.contents, &packet, sizeof packet);
        std::ranges::copy(dispatch_.arguments, constants_.contents + sizeof packet);
    }
    Grid(const Grid&) = delete;
    ~Grid() {
        const std::lock_guard lock(memory_);
        memory_.release(constants_.address);
    }

    Counts run() {
        const uint64_t total = uint64_t{dispatch_.grid[0]} * dispatch_.grid[1] * dispatch_.grid[2];
        std::list<Group> resident;
        for (uint64_t started = 0; started < total || !resident.empty();) {
            while (started < total && resident.size() < compute_units * groups_per_compute_unit) {
                start_group(resident.emplace_back(), started++);
            }
            const std::lock_guard lock(memory_);
            resident.remove_if([&](Group& group) { return advance(group); });
        }
        return counts_;
    }

private:
    uint32_t lds_bytes() const { return kernel_.descriptor.lds_bytes + dispatch_.dynamic_lds_bytes; }

    void fill_hidden_arguments() {
        for (const Argument& argument : kernel_.arguments) {
            const std::string& kind = argument.kind;
            if (!kind.starts_with("hidden_")) continue;
            // Offsets and remainders are zero, and no service stands behind the other pointers.
            uint64_t value = 0;
            if (kind.starts_with("hidden_block_count")) value = dispatch_.grid.at(kind.back() - 'x');
            if (kind.starts_with("hidden_group_size")) value = dispatch_.block.at(kind.back() - 'x');
            if (kind == "hidden_grid_dims") value = 3;
            if (kind == "hidden_dynamic_lds_size") value = dispatch_.dynamic_lds_bytes;
            if (kind == "hidden_hostcall_buffer")
                throw Violation(kernel_.name + " asks for a hostcall buffer, which needs PCIe atomics");
            std::memcpy(&dispatch_.arguments.at(argument.offset), &value,
                        std::min<size_t>(argument.bytes, sizeof value));
        }
    }

    void set_scalars(Wave& wave, const std::array<uint32_t, 3>& id, unsigned number) const {
        const KernelDescriptor& descriptor = kernel_.descriptor;
        wave.scalars.fill(poison);
        unsigned next = 0;
        const auto put = [&](bool enabled, uint64_t value, unsigned words) {
            for (unsigned i = 0; enabled && i < words; ++i) wave.scalars[next++] = i < 2 ? value >> (32 * i) : 0;
        };
        put(descriptor.properties & 1, scratch_resource, 4);
        put(descriptor.properties & 2, constants_.address, 2);
        put(descriptor.properties & 4, 0, 2);  // the queue
        put(descriptor.properties & 8, constants_.address + sizeof(Packet), 2);
        put(descriptor.properties & 16, 0, 2);  // the dispatch's id
        put(descriptor.properties & 32, 0, 2);  // the base of flat scratch memory
        put(descriptor.properties & 64, scratch_bytes_, 1);
        next = field(descriptor.resources_2, 1, 5);
        if (processor_.generation() >= 12) {
            wave.scalars[sgpr::ttmp + 7] = id[1] | id[2] << 16;
            wave.scalars[sgpr::ttmp + 8] = number << 25;
            wave.scalars[sgpr::ttmp + 9] = id[0];
            return;
        }
        for (unsigned axis = 0; axis < 3; ++axis) put(field(descriptor.resources_2, 7 + axis, 1), id[axis], 1);
        put(field(descriptor.resources_2, 0, 1), 0, 1);  // the wave's offset in scratch memory
    }

    void set_thread_ids(Wave& wave, unsigned first_thread) const {
        const auto& block = dispatch_.block;
        const unsigned count = std::min(wave.lanes, block[0] * block[1] * block[2] - first_thread);
        wave.set_mask_at(sgpr::exec, low_bits(count));
        for (unsigned lane = 0; lane < count; ++lane) {
            const unsigned thread = first_thread + lane;
            const std::array id{thread % block[0], thread / block[0] % block[1], thread / block[0] / block[1]};
            wave.vectors[lane] = 0;
            for (unsigned axis = 0; axis <= field(kernel_.descriptor.resources_2, 11, 2); ++axis) {
                if (processor_.packs_thread_ids()) {
                    wave.vectors[lane] |= id.at(axis) << (10 * axis);
                } else {
                    wave.vectors[axis * wave.lanes + lane] = id.at(axis);
                }
            }
        }
    }

    void start_group(Group& group, uint64_t number) {
        const KernelDescriptor& descriptor = kernel_.descriptor;
        const unsigned lanes = descriptor.properties >> 10 & 1 ? 32 : 64;
        if (lanes != processor_.wave_size() || descriptor.preloaded_arguments) {
            throw Violation(kernel_.name + " has a wave size or preloaded arguments that are not modelled");
        }
        const bool unified = processor_.has_unified_registers();
        const unsigned registers = (field(descriptor.resources_1, 0, 6) + 1) * (lanes == 32 || unified ? 8 : 4);
        const unsigned accumulator_offset = unified ? (field(descriptor.resources_3, 0, 6) + 1) * 4 : registers;
        const auto& grid = dispatch_.grid;
        const std::array id{static_cast<uint32_t>(number % grid[0]), static_cast<uint32_t>(number / grid[0] % grid[1]),
                            static_cast<uint32_t>(number / grid[0] / grid[1])};
        group.lds.assign(lds_bytes(), std::byte{0xcd});
        for (unsigned first = 0; first < dispatch_.block[0] * dispatch_.block[1] * dispatch_.block[2]; first += lanes) {
            group.waves.push_back({memory_, group.lds, lanes, registers, accumulator_offset, kernel_.entry,
                                   field(descriptor.resources_1, 12, 8), scratch_bytes_});
            Wave& wave = group.waves.back();
            wave.clock = clock_;
            wave.vectors.assign(registers * lanes, poison);
            wave.vector_tickets.resize(registers);
            wave.scratch.assign(size_t{scratch_bytes_} * lanes, std::byte{0xcd});
            set_scalars(wave, id, first / lanes);
            set_thread_ids(wave, first);
        }
    }

    /// Gives each wave a turn, the last one first, and returns whether all have ended.
    bool advance(Group& group) {
        using State = Wave::State;
        std::for_each(group.waves.rbegin(), group.waves.rend(), [&](Wave& wave) { take_turn(wave); });
        const auto count = [&](State state) -> size_t { return std::ranges::count(group.waves, state, &Wave::state); };
        const bool releases = count(State::at_barrier) + count(State::ended) == group.waves.size();
        for (Wave& wave : group.waves) {
            if (wave.state == State::sleeping || (wave.state == State::at_barrier && releases))
                wave.state = State::running;
        }
        return count(State::ended) == group.waves.size();
    }

    void take_turn(Wave& wave) {
        // Turns of uneven length bring out races, and in the same way on every run.
        turn_ = turn_ * 1664525 + 1013904223;
        const Decoded* instruction = nullptr;
        const auto explain = [&](const std::exception& error) {
            return format("{}: {}{}", kernel_.name, error.what(),
                          instruction ? format(", at '{}'", instruction->text) : "");
        };
        try {
            for (unsigned left = 1 + (turn_ >> 24); left > 0 && wave.state == Wave::State::running; --left) {
                instruction = nullptr;
                instruction = &kernel_.object->instruction_at(wave.pc);
                wave.pc += instruction->bytes;
                wave.clock = ++clock_;
                ++counts_[static_cast<size_t>(instruction->category)];
                instruction->action(wave);
            }
        } catch (const Fault& fault) {
            throw Fault(fault.is_trap, explain(fault));
        } catch (const std::exception& error) {
            throw Violation(explain(error));
        }
    }

    Dispatch dispatch_;
    const Kernel& kernel_;
    const Processor& processor_;
    Memory& memory_;
    Region constants_;
    uint32_t scratch_bytes_ = 0, turn_ = 0;
    uint64_t clock_ = 0;
    Counts counts_{};
};

}  // namespace

Counts run(Dispatch dispatch, const Processor& processor, Memory& memory) {
    return Grid(std::move(dispatch), processor, memory).run();
}

}  // namespace amdgpu
