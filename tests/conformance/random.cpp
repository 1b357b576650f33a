// Random kernels. Each statement is generated twice over: as PTX, and as a function that runs a whole block in
// lockstep.
//
// The kernels have one possible result. Warp operations name exactly the lanes that reach them, by a mask that is
// narrowed with a ballot before each branch. Barriers stand only where the control flow is the same for the block.
#include <algorithm>
#include <array>
#include <bitset>
#include <utility>

#include "tests/conformance/case.h"

namespace conformance {
namespace {

constexpr unsigned variables = 8, local_words = 4, counters = 4, input_words = 1024, max_threads = 160;
/// Each thread's part of the output: its variables, then a word that it may store to at any time.
constexpr unsigned rows = variables + 1;

using Mask = std::bitset<max_threads>;
using Words = std::vector<uint32_t>;

struct Thread {
    std::array<uint32_t, variables> v;
    std::array<uint32_t, local_words> local{};
    uint32_t id;
};

struct Block {
    const Words& in;
    Words& out;
    uint32_t number, all_threads;
    std::vector<Thread> threads;
    Words shared;
    Mask active, broken, continued;

    Mask where(const std::function<bool(const Thread&)>& condition) const {
        Mask mask;
        for (size_t i = 0; i < threads.size(); ++i) mask[i] = active[i] && condition(threads[i]);
        return mask;
    }
    void each(const std::function<void(Thread&, uint32_t index)>& action) {
        for (uint32_t i = 0; i < threads.size(); ++i) {
            if (active[i]) action(threads[i], i);
        }
    }
};

using Statement = std::function<void(Block&)>;
using Value = std::function<uint32_t(const Thread&)>;

struct Scope {
    unsigned depth = 0;
    bool whole_block = true;  ///< every thread that has not exited is here
    std::string members;      ///< the register with the lanes that are here; empty where that is not known
    unsigned loop = 0;        ///< the loop that a jump may leave or continue, if any
};

struct Arithmetic {
    const char* opcode;
    uint32_t (*evaluate)(uint32_t, uint32_t);
};

constexpr Arithmetic arithmetic[] = {
    {"add.u32", [](uint32_t a, uint32_t b) { return a + b; }},
    {"add.s32", [](uint32_t a, uint32_t b) { return a + b; }},
    {"sub.u32", [](uint32_t a, uint32_t b) { return a - b; }},
    {"mul.lo.u32", [](uint32_t a, uint32_t b) { return a * b; }},
    {"xor.b32", [](uint32_t a, uint32_t b) { return a ^ b; }},
    {"or.b32", [](uint32_t a, uint32_t b) { return a | b; }},
    {"min.u32", [](uint32_t a, uint32_t b) { return std::min(a, b); }},
    {"shr.u32", [](uint32_t a, uint32_t b) { return b < 32 ? a >> b : 0; }},
};

constexpr const char* kernel_start = R"(.version 8.8
.target sm_80
.address_size 64
.func (.reg .b32 result) mix(.reg .b32 one, .reg .b32 other) {
.reg .pred p;
add.u32 result, one, other;
setp.lt.u32 p, one, other;
@p ret;
mad.lo.u32 result, result, 5, 1;
ret;
}
.visible .entry random(.param .u64 out_, .param .u64 in_, .param .u32 uniform_) {
.reg .pred p, q;
.reg .b32 v<8>, r, s, thread, block, id, lane;
.reg .b64 x, out, in, mine;
.shared .align 4 .b32 words[160];
.local .align 4 .b32 locals[4];
ld.param.u64 out, [out_];
cvta.to.global.u64 out, out;
ld.param.u64 in, [in_];
cvta.to.global.u64 in, in;
mov.u32 r, %tid.y;
mov.u32 s, %ntid.x;
mov.u32 v0, %tid.x;
mad.lo.u32 thread, r, s, v0;
mov.u32 r, %ntid.y;
mul.lo.u32 s, s, r;
mov.u32 block, %ctaid.x;
mad.lo.u32 id, block, s, thread;
mov.u32 lane, %laneid;
mad.wide.u32 mine, id, 4, out;
mov.u32 v1, id;
mov.u32 v2, block;
ld.param.u32 v3, [uniform_];
mov.u32 v4, 3;
mad.wide.u32 x, id, 4, in;
ld.global.u32 v5, [x];
ld.global.u32 v6, [x+4];
mov.u32 v7, lane;
st.local.u32 [locals], 0;
st.local.u32 [locals+4], 0;
st.local.u32 [locals+8], 0;
st.local.u32 [locals+12], 0;
mov.u32 r, words;
mad.lo.u32 r, thread, 4, r;
st.shared.u32 [r], 0;
)";

class RandomKernel {
public:
    explicit RandomKernel(uint64_t seed) : random_(seed), uniform_(random_.next()) {
        constexpr Extent blocks[] = {{32}, {64}, {96}, {160}, {40}, {77}, {8, 12}, {5, 9}, {32, 2}};
        shape_ = {{1 + random_.below(3)}, blocks[random_.below(std::size(blocks))]};
        body_ = sequence({.members = "0xffffffff"}, 10 + random_.below(10));
        store_variables();
        ptx_ += "ret;\n}\n";
    }

    const std::string& ptx() const { return ptx_; }

    Problems check(const Module& module) const {
        const Words in = Random(uniform_).words(input_words);
        Words expected(rows * all_threads() + counters);
        const Buffer input(in), output(expected);
        module.run("random", shape_, {output.address(), input.address(), uniform_});
        for (uint32_t number = 0; number < shape_.grid.x; ++number) {
            Block block{in, expected, number, all_threads(), {}, Words(shape_.block.count())};
            for (uint32_t i = 0; i < shape_.block.count(); ++i) {
                const uint32_t id = number * shape_.block.count() + i;
                block.threads.push_back(
                    {{i % shape_.block.x, id, number, uniform_, 3, in[id], in[id + 1], i % 32}, {}, id});
                block.active[i] = true;
            }
            body_(block);
            record_variables(block);
        }
        return differences(output.read<uint32_t>(), expected);
    }

private:
    uint32_t all_threads() const { return shape_.grid.count() * shape_.block.count(); }
    unsigned variable() { return random_.below(variables); }
    template <typename... Arguments>
    void emit(fmt::string_view pattern, const Arguments&... arguments) {
        ptx_ += zluda::format_arguments(pattern, fmt::make_format_args(arguments...)) + '\n';
    }

    void store_variables() {
        for (unsigned i = 0; i < variables; ++i) emit("st.global.u32 [mine+{}], v{};", 4 * i * all_threads(), i);
    }
    static void record_variables(Block& block) {
        block.each([&](Thread& thread, uint32_t) {
            for (unsigned i = 0; i < variables; ++i) block.out[i * block.all_threads + thread.id] = thread.v[i];
        });
    }

    /// Sets p.
    Value condition() {
        const unsigned a = variable(), b = variable(), bits = 1U << random_.below(6) | 1U << random_.below(6);
        if (random_.below(3) == 0) {
            emit("setp.lt.u32 p, v{}, v{};", a, b);
            return [=](const Thread& thread) { return thread.v[a] < thread.v[b]; };
        }
        emit("and.b32 r, v{}, {}; setp.eq.u32 p, r, 0;", a, bits);
        return [=](const Thread& thread) { return (thread.v[a] & bits) == 0; };
    }

    Statement sequence(const Scope& scope, unsigned count) {
        std::vector<Statement> statements(count);
        for (Statement& each : statements) each = statement(scope);
        return [=](Block& block) {
            for (const Statement& each : statements) each(block);
        };
    }

    Statement body(Scope scope) {
        ++scope.depth;
        return sequence(scope, 1 + random_.below(4));
    }

    Statement statement(const Scope& scope) {
        const unsigned choice = random_.below(20);
        if (choice < 3 && scope.depth < 3) return branch(scope);
        if (choice < 5 && scope.depth < 3) return scope.whole_block && choice == 3 ? block_loop(scope) : loop(scope);
        if (choice < 8 && scope.loop) return jump(scope);
        if (choice < 9 && !scope.members.empty()) return warp_operation(scope);
        if (choice < 11 && scope.whole_block) return exchange();
        if (choice == 11 && random_.below(3) == 0) return exit();
        return choice < 15 ? access() : assignment();
    }

    Statement assignment() {
        const unsigned to = variable(), a = variable(), b = variable(), constant = 1 + random_.below(9);
        const Arithmetic operation = arithmetic[random_.below(std::size(arithmetic))];
        Value value;
        if (const unsigned choice = random_.below(8); choice == 0) {
            emit("call (v{}), mix, (v{}, v{});", to, a, b);
            value = [=](const Thread& t) { return t.v[a] < t.v[b] ? t.v[a] + t.v[b] : (t.v[a] + t.v[b]) * 5 + 1; };
        } else if (choice < 4) {
            emit("{} v{}, v{}, {};", operation.opcode, to, a, constant);
            value = [=](const Thread& t) { return operation.evaluate(t.v[a], constant); };
        } else {
            emit("{} r, v{}, v{}; add.u32 v{}, r, {};", operation.opcode, a, b, to, constant);
            value = [=](const Thread& t) { return operation.evaluate(t.v[a], t.v[b]) + constant; };
        }
        return [=](Block& block) { block.each([&](Thread& t, uint32_t) { t.v[to] = value(t); }); };
    }

    Statement access() {
        const unsigned a = variable(), b = variable();
        std::function<void(Block&, Thread&)> action;
        const auto index = [&](unsigned size, std::string_view base) {
            emit("and.b32 r, v{}, {}; mov.u64 x, {}; mad.wide.u32 x, r, 4, x;", b, size - 1, base);
        };
        switch (random_.below(5)) {
        case 0:
            index(input_words, "in");
            emit("ld.global.u32 v{}, [x];", a);
            action = [=](Block& block, Thread& t) { t.v[a] = block.in[t.v[b] % input_words]; };
            break;
        case 1:
            index(local_words, "locals");
            emit("st.local.u32 [x], v{};", a);
            action = [=](Block&, Thread& t) { t.local[t.v[b] % local_words] = t.v[a]; };
            break;
        case 2:
            index(local_words, "locals");
            emit("ld.local.u32 r, [x]; add.u32 v{0}, v{0}, r;", a);
            action = [=](Block&, Thread& t) { t.v[a] += t.local[t.v[b] % local_words]; };
            break;
        case 3:
            index(counters, "out");
            emit("red.global.add.u32 [x+{}], v{};", 4 * rows * all_threads(), a);
            action = [=](Block& block, Thread& t) {
                block.out[rows * block.all_threads + t.v[b] % counters] += t.v[a];
            };
            break;
        default:
            emit("st.global.u32 [mine+{}], v{};", 4 * variables * all_threads(), a);
            action = [=](Block& block, Thread& t) { block.out[variables * block.all_threads + t.id] = t.v[a]; };
        }
        return [=](Block& block) { block.each([&](Thread& t, uint32_t) { action(block, t); }); };
    }

    Statement exchange() {
        const unsigned from = variable(), to = variable(), index = variable(), count = shape_.block.count();
        emit("mov.u32 s, words; mad.lo.u32 r, thread, 4, s; st.shared.u32 [r], v{}; bar.sync 0;", from);
        emit("rem.u32 r, v{}, {}; mad.lo.u32 r, r, 4, s; ld.shared.u32 v{}, [r]; bar.sync 0;", index, count, to);
        return [=](Block& block) {
            block.each([&](Thread& t, uint32_t i) { block.shared[i] = t.v[from]; });
            block.each([&](Thread& t, uint32_t) { t.v[to] = block.shared[t.v[index] % count]; });
        };
    }

    Statement warp_operation(const Scope& scope) {
        const unsigned to = variable(), a = variable(), b = variable(), kind = random_.below(4);
        // s holds the members that have not exited.
        emit("setp.eq.u32 p, 0, 0; vote.sync.ballot.b32 s, p, {};", scope.members);
        if (kind == 0) {
            emit("and.b32 r, v{}, 1; setp.ne.u32 p, r, 0; vote.sync.ballot.b32 v{}, p, s;", a, to);
        } else if (kind == 1) {
            emit("redux.sync.add.u32 v{}, v{}, s;", to, a);
        } else {
            emit("and.b32 r, v{}, 31; shr.u32 r, s, r; and.b32 r, r, 1; setp.ne.u32 p, r, 0;", b);
            emit("selp.b32 r, v{}, lane, p; shfl.sync.idx.b32 v{}, v{}, r, 31, s;", b, to, a);
        }
        return [=](Block& block) {
            const std::vector<Thread> before = block.threads;
            block.each([&](Thread& t, uint32_t i) {
                const uint32_t first = i / 32 * 32, source = first + t.v[b] % 32;
                uint32_t total = 0;
                for (uint32_t lane = 0; lane < 32; ++lane) {
                    if (!block.active[first + lane]) continue;
                    const uint32_t value = before[first + lane].v[a];
                    total += kind == 0 ? (value & 1) << lane : value;
                }
                t.v[to] = kind < 2 ? total : before[block.active[source] ? source : i].v[a];
            });
        };
    }

    Statement exit() {
        const unsigned label = ++labels_, a = variable(), remainder = random_.below(5);
        emit("rem.u32 r, v{}, 5; setp.ne.u32 p, r, {}; @p bra stay{};", a, remainder, label);
        store_variables();
        emit("exit;\nstay{}:", label);
        return [=](Block& block) {
            const Mask staying = block.where([&](const Thread& t) { return t.v[a] % 5 != remainder; });
            block.active &= ~staying;
            record_variables(block);
            block.active = staying;
        };
    }

    Statement jump(const Scope& scope) {
        const Value taken = condition();
        const bool leaves = random_.below(2);
        emit("@p bra {}{};", leaves ? "done" : "next", scope.loop);
        return [=](Block& block) {
            const Mask jumping = block.where(taken);
            (leaves ? block.broken : block.continued) |= jumping;
            block.active &= ~jumping;
        };
    }

    Statement branch(const Scope& scope) {
        const unsigned label = ++labels_;
        const Value taken = condition();
        Scope inner{scope.depth, false, "", scope.loop};
        if (!scope.members.empty() && random_.below(2)) {
            inner.members = format("members{}", label);
            emit(
                ".reg .b32 {0}; vote.sync.ballot.b32 r, p, {1}; vote.sync.ballot.b32 s, !p, {1}; selp.b32 {0}, r, s, "
                "p;",
                inner.members, scope.members);
        }
        emit("@!p bra otherwise{};", label);
        const Statement first = body(inner);
        emit("bra done{0};\notherwise{0}:", label);
        const Statement second = random_.below(2) ? body(inner) : sequence(inner, 0);
        emit("done{}:", label);
        return [=](Block& block) {
            const Mask chosen = block.where(taken), others = block.active & ~chosen;
            block.active = chosen;
            first(block);
            const Mask finished = std::exchange(block.active, others);
            second(block);
            block.active |= finished;
        };
    }

    Statement block_loop(const Scope& scope) {
        const unsigned label = ++labels_;
        emit(".reg .b32 left{0}; and.b32 left{0}, block, 1; add.u32 left{0}, left{0}, 2;\nagain{0}:", label);
        const Statement inside = body(scope);
        emit("sub.u32 left{0}, left{0}, 1; setp.ne.u32 p, left{0}, 0; @p bra again{0};", label);
        return [=](Block& block) {
            for (unsigned round = 0; round < 2 + block.number % 2; ++round) inside(block);
        };
    }

    /// Each thread has its own count. The loop has either warp operations, or jumps and perhaps a second entry.
    Statement loop(const Scope& scope) {
        const unsigned label = ++labels_, count = variable();
        const bool together = !scope.members.empty() && random_.below(2);
        const Scope inner{scope.depth, false, together ? format("members{}", label) : "", together ? 0 : label};
        emit(".reg .b32 left{0}; and.b32 left{0}, v{1}, 3;", label, count);
        Value enters_late = [](const Thread&) { return 0; };
        if (together) {
            emit(".reg .b32 {0}; mov.b32 {0}, {1};", inner.members, scope.members);
        } else if (random_.below(2)) {
            enters_late = condition();
            emit("@p bra middle{};", label);
        }
        emit("next{0}:\nsetp.ne.u32 p, left{0}, 0; sub.u32 left{0}, left{0}, 1;", label);
        if (together) emit("vote.sync.ballot.b32 {0}, p, {0};", inner.members);
        emit("@!p bra done{};", label);
        const Statement first = body(inner);
        emit("middle{}:", label);
        const Statement second = sequence({scope.depth + 2, false, inner.members, inner.loop}, 1);
        emit("bra next{0};\ndone{0}:", label);
        return [=](Block& block) {
            const Mask outer_broken = std::exchange(block.broken, {}),
                       outer_continued = std::exchange(block.continued, {});
            Words left(max_threads);
            block.each([&](Thread& t, uint32_t i) { left[i] = t.v[count] % 4; });
            const Mask late = block.where(enters_late), early = block.active & ~late;
            block.active = late;
            second(block);
            block.active |= early;
            while ((block.active |= std::exchange(block.continued, {})).any()) {
                block.each([&](Thread&, uint32_t i) { block.broken[i] = left[i]-- == 0; });
                block.active &= ~block.broken;
                first(block);
                second(block);
            }
            block.active = std::exchange(block.broken, outer_broken);
            block.continued = outer_continued;
        };
    }

    Random random_;
    uint32_t uniform_;
    Shape shape_;
    unsigned labels_ = 0;
    std::string ptx_ = kernel_start;
    Statement body_;
};

}  // namespace

std::vector<Case> random_cases(uint64_t first_seed, uint64_t count) {
    std::vector<Case> cases;
    for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
        cases.push_back({format("random {}", seed), seed < first_seed + 10 ? "[random][quick]" : "[random]",
                         [=] { return RandomKernel(seed).ptx(); },
                         [=](const Module& module) { return RandomKernel(seed).check(module); }});
    }
    constexpr std::pair<const char*, uint64_t> hard_ones[] = {
        {"load before a barrier", 2125},                   // LLVM would move it past
        {"ballot in a loop with two ways round", 118966},  // and make two loops of this
        {"ballot beside cycles with two entries", 110105}  // Intel's compiler would undo their repair, and then stop
    };
    for (const auto& [name, seed] : hard_ones) {
        cases.push_back({name, "[museum][quick]", [=] { return RandomKernel(seed).ptx(); },
                         [=](const Module& module) { return RandomKernel(seed).check(module); }});
    }
    return cases;
}

}  // namespace conformance
