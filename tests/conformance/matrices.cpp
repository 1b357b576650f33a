// mma, wmma and the instructions that move matrices. The numbers are small, so every sum is exact in any order.
#include <algorithm>
#include <bit>
#include <cstring>

#include "tests/conformance/numbers.h"

namespace conformance {
namespace {

/// Where a wave holds two warps, one is full and one is not.
constexpr unsigned warps = 3;

struct Element {
    std::string name;

    unsigned bits() const {
        if (name[0] == 'e') return 8;
        return std::stoi(name.substr(name.find_first_of("0123456789")));
    }
    bool is_float() const { return name[0] != 's' && name[0] != 'u' && name != "b1"; }
    unsigned per_word() const { return std::max(32 / bits(), 1U); }
    unsigned word_bits() const { return std::max(bits(), 32U); }

    int64_t random(Random& random) const {
        // Sums of odd numbers here are odd, so none is a zero whose sign depends on the rounding.
        if (name == "f64") return 2 * static_cast<int64_t>(random.below(8)) - 7;
        if (is_float()) return static_cast<int64_t>(random.below(9)) - 4;
        const Type type{"", bits(), name[0] == 's'};
        // Sums start close to overflow.
        return static_cast<int64_t>(type.integer(bits() == 32 ? 0x7fff'f000 + random.below(0x2000) : random.next()));
    }
    uint64_t encode(int64_t value) const {
        if (!is_float()) return value & Type{"", bits()}.mask();
        if (bits() == 8) return Type{"", 8, true, static_cast<unsigned>(name[3] - '0')}.encode(value);
        return type_named(name == "tf32" ? "f32" : name).encode(value);
    }
};

struct Matrix {
    Matrix(unsigned rows, unsigned columns, const Element& element, Random& random)
        : rows(rows), columns(columns), values(rows * columns) {
        for (int64_t& value : values) value = element.random(random);
    }
    int64_t& at(unsigned row, unsigned column) { return values.at(row * columns + column); }

    unsigned rows, columns;
    std::vector<int64_t> values;
};

/// Device memory, addressed by the bit.
struct Memory {
    std::vector<uint32_t> words;

    void put(size_t first_bit, const Element& element, int64_t value) { put_bits(first_bit, element.encode(value)); }
    void put_bits(size_t first_bit, uint64_t bits) {
        words.at(first_bit / 32) |= bits << first_bit % 32;
        if (bits >> 32) words.at(first_bit / 32 + 1) = bits >> 32;
    }
};

struct Product {
    unsigned m, n, k;
    Element d, a, b, c;
    std::string flags = {};  ///< such as ".satfinite"
    bool a_by_rows = true, b_by_rows = false;
    int selector = -1;  ///< of a sparse A
    bool is_ordered = false;
    bool follows_divergence = false;  ///< of lanes that meet in two instructions, which makes a device schedule them

    bool is_sparse() const { return selector >= 0; }
    bool is_by_quad_pairs() const { return a.name == "f16" && k == 4; }
    std::string shape() const { return format("m{}n{}k{}", m, n, k); }
    std::string layouts() const { return format("{}.{}", a_by_rows ? "row" : "col", b_by_rows ? "row" : "col"); }
    std::string types() const { return format("{}.{}.{}.{}", d.name, a.name, b.name, c.name); }

    Matrix evaluate(Matrix& left, Matrix& right, Matrix sums) const {
        for (unsigned row = 0; row < m; ++row) {
            for (unsigned column = 0; column < n; ++column) {
                int64_t& sum = sums.at(row, column);
                for (unsigned i = 0; i < k; ++i) {
                    sum += flags == ".xor.popc" ? left.at(row, i) ^ right.at(i, column)
                                                : left.at(row, i) * right.at(i, column);
                }
                if (flags == ".satfinite") sum = std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX);
            }
        }
        return sums;
    }
};

std::string list_of(char stem, unsigned count) {
    std::string text;
    for (unsigned index = 0; index < count; ++index) text += format("{}{}{}", index ? ", " : "{", stem, index);
    return text + "}";
}

/// `own` points to this thread's 256 bytes, and `all` to its warp's.
std::string module_with(const char* target, unsigned word_bits, const std::string& body,
                        unsigned bytes_per_thread = 256) {
    return format(R"(.version 8.8
.target {0}
.address_size 64
.visible .entry matrices(.param .u64 memory) {{
.reg .b{1} a<8>, b<8>, c<8>, d<8>;
.reg .b32 thread, r;
.reg .b64 own, all;
ld.param.u64 all, [memory];
mov.u32 thread, %tid.x;
mad.wide.u32 own, thread, {2}, all;
and.b32 r, thread, ~31;
mad.wide.u32 all, r, {2}, all;
{3}
}}
)",
                  target, word_bits, bytes_per_thread, body);
}

Problems run(const Module& module, const Memory& before, const Memory& after) {
    const Buffer buffer(before.words);
    module.run("matrices", {{1}, {32 * warps}}, {buffer.address()});
    return differences(buffer.read<uint32_t>(), after.words);
}

/// mma, with each thread's fragments at fixed places in its 256 bytes.
class Fragments {
public:
    explicit Fragments(Product product) : p_(std::move(product)), lanes_(p_.is_by_quad_pairs() ? 8 : 32) {}

    std::string instruction() const {
        return format("mma{}.sync.aligned.{}.{}.{}{}",
                      !p_.is_sparse() ? ""
                      : p_.is_ordered ? ".sp::ordered_metadata"
                                      : ".sp",
                      p_.shape(), p_.layouts(), p_.types(), p_.flags);
    }

    std::string ptx() const {
        std::string body = format("ld.b32 r, [own+{}];\n", metadata_at);
        if (p_.follows_divergence) {
            body +=
                "{ .reg .pred odd; .reg .b32 t; and.b32 t, thread, 1; setp.ne.u32 odd, t, 0; @odd bra other;\n"
                "shfl.sync.bfly.b32 t, r, 1, 31, -1; shfl.sync.bfly.b32 r, t, 1, 31, -1; bra met;\n"
                "other: not.b32 r, r; shfl.sync.bfly.b32 t, r, 1, 31, -1; st.volatile.b32 [own+252], 0;\n"
                "shfl.sync.bfly.b32 r, t, 1, 31, -1; not.b32 r, r; met: }\n";
        }
        const auto move = [&](char stem, unsigned offset, const Element& element, unsigned elements) {
            const unsigned count = elements / element.per_word(), bits = element.word_bits();
            for (unsigned index = 0; index < count; ++index) {
                const std::string place = format("[own+{}]", offset + index * bits / 8);
                body += stem == 'd' ? format("st.b{} {}, d{};\n", bits, place, index)
                                    : format("ld.b{} {}{}, {};\n", bits, stem, index, place);
            }
            return list_of(stem, count);
        };
        const std::string a = move('a', a_at, p_.a, a_elements()), b = move('b', b_at, p_.b, b_elements()),
                          c = move('c', c_at, p_.c, sums());
        body += format("{} {}, {}, {}, {}{};\n", instruction(), list_of('d', sums() / p_.d.per_word()), a, b, c,
                       p_.is_sparse() ? format(", r, {}", p_.selector) : "");
        move('d', d_at, p_.d, sums());
        return module_with("sm_90", p_.a.word_bits(), body);
    }

    Problems check(const Module& module) const {
        Random random(p_.m * p_.k);
        Memory before{std::vector<uint32_t>(64 * 32 * warps)}, results = before;
        for (unsigned first = 0; first < 32 * warps; first += lanes_) {
            Matrix a(p_.m, p_.k, p_.a, random), b(p_.k, p_.n, p_.b, random), c(p_.m, p_.n, p_.c, random);
            Matrix stored = p_.is_sparse() ? thin_out(a, first, before, random) : a;
            Matrix d = p_.evaluate(a, b, c);
            for (unsigned member = 0; member < lanes_; ++member) {
                const size_t thread =
                    lanes_ == 32 ? first + member : first / 32 * 32 + first % 32 / 2 + member % 4 + member / 4 * 16;
                const auto place = [&](unsigned offset, const Element& element, unsigned index) {
                    return (thread * 256 + offset) * 8 + index * element.bits();
                };
                for (unsigned i = 0; i < a_elements(); ++i)
                    before.put(place(a_at, p_.a, i), p_.a, a_element(stored, member, i));
                for (unsigned i = 0; i < b_elements(); ++i)
                    before.put(place(b_at, p_.b, i), p_.b, b_element(b, member, i));
                for (unsigned i = 0; i < sums(); ++i) {
                    before.put(place(c_at, p_.c, i), p_.c, sum_element(c, p_.c, member, i));
                    results.put(place(d_at, p_.d, i), p_.d, sum_element(d, p_.d, member, i));
                }
            }
        }
        for (size_t index = 0; index < results.words.size(); ++index) results.words[index] |= before.words[index];
        return run(module, before, results);
    }

private:
    static constexpr unsigned a_at = 0, b_at = 64, c_at = 96, d_at = 160, metadata_at = 224;

    unsigned a_elements() const { return p_.m * p_.k / lanes_ / (p_.is_sparse() ? 2 : 1); }
    unsigned b_elements() const { return p_.k * p_.n / lanes_; }
    unsigned sums() const { return p_.m * p_.n / lanes_; }

    int64_t a_element(Matrix& a, unsigned lane, unsigned i) const {
        if (lanes_ == 8) return p_.a_by_rows ? a.at(lane, i) : a.at(i + lane / 4 * 4, lane % 4);
        const unsigned size = p_.a.per_word(), word = i / size, halves = p_.m / 8;
        return a.at(lane / 4 + word % halves * 8, word / halves * 4 * size + lane % 4 * size + i % size);
    }
    int64_t b_element(Matrix& b, unsigned lane, unsigned i) const {
        if (lanes_ == 8) return p_.b_by_rows ? b.at(lane % 4, i + lane / 4 * 4) : b.at(i, lane);
        const unsigned size = p_.b.per_word();
        return b.at(i / size * 4 * size + lane % 4 * size + i % size, lane / 4);
    }
    int64_t sum_element(Matrix& c, const Element& element, unsigned lane, unsigned i) const {
        if (lanes_ == 32) return c.at(lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2);
        return element.name == "f16" ? c.at(lane, i)
                                     : c.at((lane & 1) + (i & 2) + (lane & 4), (i & 4) + (lane & 2) + (i & 1));
    }

    /// Zeroes half of A, writes the metadata, and returns the other half.
    Matrix thin_out(Matrix& a, unsigned first_thread, Memory& memory, Random& random) const {
        const unsigned bits = p_.a.bits(), chunk = bits == 32 ? 2 : bits == 4 ? 8 : 4, chunks = p_.k / chunk;
        Matrix kept(a.rows, a.columns / 2, p_.a, random);
        for (unsigned row = 0; row < a.rows; ++row) {
            for (unsigned index = 0; index < chunks; ++index) {
                constexpr unsigned patterns[] = {0b0100, 0b1110, 0b1000, 0b1100, 0b1001, 0b1101};
                const unsigned pattern = patterns[random.below(bits == 32 ? 2 : 6)];
                for (unsigned offset = 0, next = index * chunk / 2; offset < chunk; ++offset) {
                    int64_t& value = a.at(row, index * chunk + offset);
                    const unsigned quarter = offset * 4 / chunk;
                    if (quarter == pattern % 4 || quarter == pattern / 4) {
                        kept.at(row, next++) = value;
                    } else {
                        value = 0;
                    }
                }
                // For wide elements a thread describes four chunks of both of its rows, and else eight chunks of one.
                const unsigned owner = p_.selector * (chunks / 4) + (bits >= 16 ? index / 4 : index / 8 * 2 + row / 8);
                const unsigned nibble = bits >= 16 ? row / 8 * 4 + index % 4 : index % 8;
                memory.put_bits(((first_thread + row % 8 * 4 + owner) * 256 + metadata_at) * 8 + nibble * 4, pattern);
            }
        }
        return kept;
    }

    Product p_;
    unsigned lanes_;
};

std::vector<Product> mma_products() {
    std::vector<Product> all;
    // The second of each pair has the other choice of each modifier.
    for (const bool second : {false, true}) {
        const auto add = [&](unsigned m, unsigned k, const char* sum, const char* a, const char* b,
                             const char* flags = "", int selector = -1) {
            all.push_back(
                {m, 8, k, {sum}, {second ? b : a}, {second ? a : b}, {sum}, flags, true, false, selector, second});
        };
        const char *saturation = second ? ".satfinite" : "", *bits = second ? ".and.popc" : ".xor.popc";
        for (const unsigned k : {8, 16}) {
            for (const int selector : {-1, k == 8 ? 2 + second : second}) {
                if (selector < 0 && second) continue;
                const unsigned depth = selector < 0 ? k : 2 * k;
                add(16, depth, "f16", "f16", "f16", "", selector);
                add(16, depth, "f32", "f16", "f16", "", selector);
                add(16, depth, "f32", "bf16", "bf16", "", selector);
                add(16, depth / 2, "f32", "tf32", "tf32", "", selector);
            }
            add(16, 2 * k, second ? "f16" : "f32", "e4m3", "e5m2");
            add(16, 2 * k, "s32", "s8", k == 8 || second ? "u8" : "s8", saturation);
            add(16, 4 * k, "s32", "u4", "s4", saturation);
            add(16, 16 * k, "s32", "b1", "b1", bits);
            add(16, 4 * k, "s32", "u8", "s8", saturation, k == 8 && second);
            add(16, 8 * k, "s32", "s4", "u4", saturation, k == 8 && !second);
        }
        add(16, 64, "f32", "e4m3", "e5m2", "", 0);
        add(8, 16, "s32", "s8", second ? "u8" : "s8", saturation);
        add(8, 32, "s32", "s4", "u4", saturation);
        add(8, 128, "s32", "b1", "b1", bits);
    }
    for (Product& product : all) product.follows_divergence = product.is_ordered && product.k == 32;
    for (const char* rounding : {".rn", ".rz", ".rm", ".rp"}) {
        for (const auto& [m, k] : {std::pair(8U, 4U), {16, 4}, {16, 8}, {16, 16}})
            all.push_back({m, 8, k, {"f64"}, {"f64"}, {"f64"}, {"f64"}, rounding});
    }
    for (const auto& [d, c] : {std::pair("f16", "f16"), {"f32", "f16"}, {"f32", "f32"}}) {
        for (const bool by_rows : {false, true})
            all.push_back(
                {8, 8, 4, {d}, {"f16"}, {"f16"}, {c}, "", by_rows, (std::string_view(c) == "f32") == by_rows});
    }
    return all;
}

/// wmma, from matrices in memory to a matrix in memory.
Case wmma_case(const Product& p, unsigned turn) {
    constexpr unsigned region = 2048, regions = 4;
    const bool is_padded = turn % 3 != 0;
    struct Operand {
        char name;
        Element element;
        unsigned rows, columns;
        bool by_rows;
    };
    const Operand operands[] = {{'a', p.a, p.m, p.k, p.a_by_rows},
                                {'b', p.b, p.k, p.n, p.b_by_rows},
                                {'c', p.c, p.m, p.n, turn % 2 == 0},
                                {'d', p.d, p.m, p.n, turn / 2 % 2 == 0}};
    const auto stride = [=](const Operand& o) {
        return (o.by_rows ? o.columns : o.rows) + (is_padded ? 256 / o.element.bits() : 0);
    };
    const auto registers = [](const Operand& o) {
        return list_of(o.name,
                       o.name < 'c' && o.element.name == "f16" ? 8 : o.rows * o.columns / 32 / o.element.per_word());
    };
    const auto space = [=](const Operand& o) {
        return in_turn(turn + 2 * (o.name - 'a'), {"", ".global", ".shared", ".shared::cta"});
    };
    const auto is_shared = [=](const Operand& o) { return space(o).starts_with(".shared"); };
    const auto transfer = [=](const Operand& o) {
        const std::string place = format("[{}+{}]", is_shared(o) ? "all_shared" : "all", (o.name - 'a') * region);
        return format("wmma.{}.{}.sync.aligned.{}.{}{}.{} {}, {}{};\n", o.name == 'd' ? "store" : "load", o.name,
                      o.by_rows ? "row" : "col", p.shape(), space(o), o.element.name,
                      o.name == 'd' ? place : registers(o), o.name == 'd' ? registers(o) : place,
                      is_padded ? format(", {}", stride(o)) : "");
    };
    const bool is_binary = p.a.name == "b1";
    const std::string instruction =
        format("wmma.mma{}.sync.aligned.{}.{}.{}{}", is_binary ? p.flags : "", p.layouts(), p.shape(),
               p.a.name == "f16" ? p.d.name + "." + p.c.name : p.types(), is_binary ? "" : p.flags);
    const auto copy = [](const char* to, const char* from) {
        return format(
            "{{ .reg .b32 w; .reg .b64 at; .reg .pred more; mov.u64 at, 0; bar.sync 0; again: add.u64 x, {}, at; "
            "ld.b32 w, [x]; "
            "add.u64 x, {}, at; st.b32 [x], w; add.u64 at, at, 4; setp.lt.u64 more, at, 256; @more bra again; bar.sync "
            "0; }}\n",
            from, to);
    };
    const std::string start = format(
        ".shared .align 32 .b8 copies[{}]; .reg .b32 all_shared; .reg .b64 x, own_shared;\n"
        "mov.u32 all_shared, copies; mad.lo.u32 all_shared, r, 256, all_shared;\n"
        "cvta.shared.u64 x, copies; mad.wide.u32 own_shared, thread, 256, x;\n",
        warps * regions * region);
    const std::string body = start + copy("own_shared", "own") + transfer(operands[0]) + transfer(operands[1]) +
                             transfer(operands[2]) +
                             format("{} {}, {}, {}, {};\n", instruction, registers(operands[3]), registers(operands[0]),
                                    registers(operands[1]), registers(operands[2])) +
                             transfer(operands[3]) + (is_shared(operands[3]) ? copy("own", "own_shared") : "");
    const auto check = [=](const Module& module) {
        Random random(p.m + p.k);
        Memory before{std::vector<uint32_t>(warps * regions * region / 4)}, after = before;
        for (unsigned warp = 0; warp < warps; ++warp) {
            std::vector<Matrix> matrices{{p.m, p.k, p.a, random}, {p.k, p.n, p.b, random}, {p.m, p.n, p.c, random}};
            matrices.push_back(p.evaluate(matrices[0], matrices[1], matrices[2]));
            for (unsigned index = 0; index < regions; ++index) {
                const Operand& o = operands[index];
                for (unsigned at = 0; at < o.rows * o.columns; ++at) {
                    const unsigned row = at / o.columns, column = at % o.columns;
                    const size_t bit =
                        (warp * regions + index) * region * 8 +
                        (o.by_rows ? row * stride(o) + column : column * stride(o) + row) * o.element.bits();
                    after.put(bit, o.element, matrices[index].at(row, column));
                    if (o.name != 'd') before.put(bit, o.element, matrices[index].at(row, column));
                }
            }
        }
        return run(module, before, after);
    };
    return {instruction + space(operands[0]), "[instructions][matrices]",
            [=] { return module_with("sm_80", p.a.word_bits(), body); }, check};
}

void add_wmma_cases(std::vector<Case>& cases) {
    unsigned count = 0;
    const auto add = [&](unsigned m, unsigned n, unsigned k, const char* d, const char* input, const char* c,
                         const char* flags = "") {
        const bool is_free = Element{input}.bits() >= 8;
        cases.push_back(wmma_case(
            {m, n, k, {d}, {input}, {input}, {c}, flags, !is_free || count % 2 == 0, is_free && count / 2 % 2 == 1},
            count));
        ++count;
    };
    for (const unsigned m : {16, 8, 32}) {
        add(m, 256 / m, 16, "f32", "f16", m == 8 ? "f16" : "f32");
        add(m, 256 / m, 16, "f16", "f16", m == 8 ? "f32" : "f16");
        add(m, 256 / m, 16, "f32", "bf16", "f32");
        add(m, 256 / m, 16, "s32", "s8", "s32", ".satfinite");
        add(m, 256 / m, 16, "s32", "u8", "s32");
    }
    for (int layouts = 0; layouts < 4; ++layouts) add(16, 16, 8, "f32", "tf32", "f32");
    for (const char* rounding : {".rn", ".rz", ".rm", ".rp"}) add(8, 8, 4, "f64", "f64", "f64", rounding);
    add(8, 8, 32, "s32", "s4", "s32");
    add(8, 8, 32, "s32", "u4", "s32", ".satfinite");
    add(8, 8, 128, "s32", "b1", "s32", ".xor.popc");
    add(8, 8, 128, "s32", "b1", "s32", ".and.popc");
}

/// Each thread has a row of 16 bytes at 0, registers at 16, and a place for the result at 32.
Case movement_case(const std::string& opcode, unsigned count, bool transposes) {
    const bool stores = opcode == "stmatrix", is_move = opcode == "movmatrix";
    const std::string instruction =
        is_move ? "movmatrix.sync.aligned.m8n8.trans.b16"
                : format("{}.sync.aligned.m8n8.x{}{}{}.b16", opcode, count, transposes ? ".trans" : "",
                         in_turn(count, {".shared", ".shared::cta", "", ""}));
    const std::string place = count == 2 ? "[all]" : "[r]", list = list_of('a', count);
    // Lane i names the row of lane i ^ 5, so that the rows are not in order.
    const std::string body = format(R"(.shared .align 16 .b8 rows[1536];
ld.v4.b32 {{b0, b1, b2, b3}}, [own]; ld.v4.b32 {{a0, a1, a2, a3}}, [own+16];
mov.u32 c0, rows; mad.lo.u32 c1, thread, 16, c0; st.shared.v4.b32 [c1], {{b0, b1, b2, b3}};
xor.b32 r, thread, 5; mad.lo.u32 r, r, 16, c0; cvt.u64.u32 all, r; cvta.shared.u64 all, all;
bar.sync 0;
{} {}, {};
bar.sync 0;
{}st.v4.b32 [own+32], {{a0, a1, a2, a3}};)",
                                    instruction,
                                    is_move  ? "a0"
                                    : stores ? place
                                             : list,
                                    is_move  ? "a0"
                                    : stores ? list
                                             : place,
                                    stores ? "ld.shared.v4.b32 {a0, a1, a2, a3}, [c1]; " : "");
    const auto check = [=](const Module& module) {
        const Memory before{Random(count).words(12 * 32 * warps)};
        std::vector<uint16_t> halves(2 * before.words.size());
        std::memcpy(halves.data(), before.words.data(), 2 * halves.size());
        for (size_t thread = 0; thread < 32 * warps; ++thread)
            std::copy_n(&halves[24 * thread + (stores ? 0 : 8)], 8, &halves[24 * thread + 16]);
        for (size_t at = 0; at < 64 * count * warps; ++at) {
            const size_t first = at / 64 / count * 32, matrix = at / 64 % count, row = at / 8 % 8, column = at % 8;
            const auto in_register = [&](size_t line, size_t place) {
                return 24 * (first + 4 * line + place / 2) + 2 * matrix + place % 2;
            };
            const size_t held = transposes ? in_register(column, row) : in_register(row, column);
            const size_t in_memory = 24 * ((first + 8 * matrix + row) ^ 5) + column;
            halves[16 + (stores ? in_memory : held)] = halves[is_move  ? 8 + in_register(row, column)
                                                              : stores ? 8 + held
                                                                       : in_memory];
        }
        Memory after = before;
        std::memcpy(after.words.data(), halves.data(), 2 * halves.size());
        return run(module, before, after);
    };
    return {instruction, "[instructions][matrices]", [=] { return module_with("sm_90", 32, body, 48); }, check};
}

}  // namespace

std::vector<Case> matrix_cases() {
    std::vector<Case> cases;
    for (const Product& product : mma_products()) {
        const Fragments fragments(product);
        cases.push_back({fragments.instruction(), "[instructions][matrices]", [=] { return fragments.ptx(); },
                         [=](const Module& module) { return fragments.check(module); }});
    }
    add_wmma_cases(cases);
    for (const char* opcode : {"ldmatrix", "stmatrix"}) {
        for (const unsigned count : {1, 2, 4}) {
            for (const bool transposes : {false, true}) cases.push_back(movement_case(opcode, count, transposes));
        }
    }
    cases.push_back(movement_case("movmatrix", 1, true));
    return cases;
}

}  // namespace conformance
