// Loads, stores, copies and the stack.
#include <algorithm>
#include <bit>
#include <utility>

#include "ptx/lower/translator.h"

namespace zluda::ptx {
namespace {

using Kind = Operand::Kind;

/// How the elements of one ld or st are accessed.
struct Transfer {
    Value pointer;
    ir::Access access;
    ir::Type element;
    uint32_t count;
    bool is_parameter;
    /// The ordering of an access that is too wide to be atomic in LLVM. It is volatile, and fences order it.
    ir::Ordering fenced = ir::Ordering::plain;

    uint32_t bytes() const { return element.size / 8 * count; }
    bool is_one_word() const { return bytes() <= 8 && (access.is_volatile || access.ordering != ir::Ordering::plain); }
};

Transfer transfer_of(Translator& t, const Operand& address) {
    const Space space = t.spelling().space;
    Transfer transfer{t.pointer(address, space), access_of(t, ir::Ordering::plain), ir_type_of(t.type()),
                      t.spelling().vector, space == Space::param};
    if (t.type() == Type::b128)
        transfer = {transfer.pointer, transfer.access, ir::i64, 2 * transfer.count, transfer.is_parameter};
    if (transfer.is_parameter) transfer.element = ir::integer(transfer.element.size);

    ir::Access& access = transfer.access;
    access.alignment = transfer.bytes();
    access.is_volatile = t.has("volatile") || t.has("cv") || t.has("mmio");
    access.bypasses_cache = t.has("cg") && !t.has("nc");
    access.is_invariant = space == Space::constant || transfer.pointer.type().size == space::arguments;
    if (space == Space::local || access.is_invariant)
        access = {.alignment = access.alignment, .is_invariant = access.is_invariant};
    // Programs publish a value with its flag in one access of 16 bytes, which must not be split.
    if (t.has("cg") && !t.has("nc") && transfer.element.size == 64 && transfer.count == 2) access.is_volatile = true;
    if (access.ordering != ir::Ordering::plain && transfer.bytes() > 8) {
        transfer.fenced = std::exchange(access.ordering, ir::Ordering::plain);
        access.is_volatile = true;
    }
    // Compilers do not always keep to natural alignment in structures that they pass by value.
    if (const Operand& base = t.function.elements_of(address)[0]; transfer.is_parameter && base.is(Kind::variable)) {
        const uint64_t known =
            t.function.variables[base.index].alignment | base.value | address.value | transfer.element.size / 8;
        access.alignment = uint64_t{1} << std::countr_zero(known);
    } else if (transfer.is_parameter) {
        access.alignment = transfer.element.size / 8;
    }
    return transfer;
}

void load(Translator& t) {
    const Transfer transfer = transfer_of(t, t.operand(1));
    ir::Builder& builder = t.builder;
    Values values;
    if (transfer.is_parameter) {
        for (uint32_t index = 0; index < transfer.count; ++index) {
            values.push_back(builder.load(transfer.element, transfer.pointer.offset(index * transfer.element.size / 8),
                                          transfer.access));
        }
    } else if (transfer.is_one_word()) {
        values = ir::split(builder.load(ir::integer(8 * transfer.bytes()), transfer.pointer, transfer.access),
                           transfer.count);
    } else {
        values = builder.load(transfer.element, transfer.count, transfer.pointer, transfer.access);
    }
    if (transfer.fenced == ir::Ordering::acquire) builder.fence(transfer.fenced, transfer.access.scope);
    if (t.type() == Type::b128) {
        for (size_t index = 0; index < transfer.count / 2; ++index)
            values[index] = ir::join({values[2 * index], values[2 * index + 1]});
        values.resize(transfer.count / 2);
    }
    t.write_all(values);
}

void store(Translator& t) {
    const Transfer transfer = transfer_of(t, t.operand(0));
    ir::Builder& builder = t.builder;
    if (transfer.access.is_invariant) t.reject(Status::invalid_ptx, "cannot write a kernel's parameter");
    Values values;
    for (const Value value : t.read_all(1)) {
        const Values parts = value.bits() == 128 ? ir::split(value, 2) : Values{value.as(transfer.element)};
        values.insert(values.end(), parts.begin(), parts.end());
    }
    if (transfer.fenced == ir::Ordering::release) builder.fence(transfer.fenced, transfer.access.scope);
    const auto sources = t.function.elements_of(t.operand(1));
    const auto is_sink = [](const Operand& source) { return source.is(Kind::sink); };
    if (transfer.is_parameter || std::ranges::any_of(sources, is_sink)) {
        ir::Access access = transfer.access;
        access.alignment = std::min(access.alignment, transfer.element.size / 8);
        for (size_t index = 0; index < values.size(); ++index) {
            if (is_sink(sources[index * sources.size() / values.size()])) continue;
            builder.store(values[index], transfer.pointer.offset(index * transfer.element.size / 8), access);
        }
    } else if (transfer.is_one_word()) {
        builder.store(ir::join(values), transfer.pointer, transfer.access);
    } else {
        builder.store(values, transfer.pointer, transfer.access);
    }
}

/// The copy happens at once, so there is never anything to wait for.
void copy_to_shared(Translator& t) {
    ir::Builder& builder = t.builder;
    const int64_t bytes = t.operand(2).value;
    if (bytes != 4 && bytes != 8 && bytes != 16) t.reject(Status::invalid_ptx, "copies 4, 8 or 16 bytes");
    const ir::Access access{.alignment = static_cast<uint32_t>(bytes)};
    const Value to = t.pointer(t.operand(0), Space::shared), from = t.pointer(t.operand(1), Space::global);
    const auto copy_all = [&] { builder.store(builder.load(ir::i32, bytes / 4, from, access), to, access); };
    if (t.operand_count() == 3U + t.has("L2::cache_hint")) return copy_all();

    const Operand& limit = t.operand(3);
    const Value present =
        limit.type == Type::pred ? t.read(limit, Type::pred).select(0, builder.word(bytes)) : t.read(limit, Type::u32);
    const ir::Block whole = builder.add_block(), part = builder.add_block(), after = builder.add_block();
    builder.branch(present.below(bytes), part, whole);
    builder.continue_in(whole);
    copy_all();
    builder.jump(after);
    builder.continue_in(part);
    builder.store(Values(bytes / 4, builder.word(0)), to, access);
    if (limit.type != Type::pred)
        builder.library("zluda_copy_bytes", ir::none,
                        {to.in_space(space::generic), from.in_space(space::generic), present});
    builder.continue_in(after);
}

void allocate(Translator& t) {
    const int64_t alignment = t.operand_count() == 3 ? t.operand(2).value : 8;
    if (alignment > (1 << 23) || !std::has_single_bit(static_cast<uint64_t>(alignment))) {
        t.reject(Status::invalid_ptx, "needs an alignment that is a power of two, up to 2^23");
    }
    t.write(t.builder.allocate_dynamically(t.read(1), std::max<int64_t>(alignment, 16)).address());
}

}  // namespace

ir::Access access_of(const Translator& t, ir::Ordering ordering_by_default) {
    const std::string_view semantics = t.spelling().which({"relaxed", "acquire", "release", "acq_rel", "sc"});
    ir::Access access{.ordering = ordering_by_default};
    if (semantics == "relaxed") access.ordering = ir::Ordering::relaxed;
    if (semantics == "acquire") access.ordering = ir::Ordering::acquire;
    if (semantics == "release") access.ordering = ir::Ordering::release;
    if (semantics == "acq_rel") access.ordering = ir::Ordering::acquire_release;
    if (semantics == "sc") access.ordering = ir::Ordering::sequential;
    if (t.has("sys")) access.scope = ir::Scope::system;
    if (t.has("cta") || t.has("cluster")) access.scope = ir::Scope::block;
    if (t.spelling().space == Space::shared && access.ordering == ir::Ordering::relaxed)
        access.scope = ir::Scope::block;
    return access;
}

void translate_memory(Translator& t) {
    ir::Builder& builder = t.builder;
    if (t.is("ld") || t.is("ldu")) {
        load(t);
    } else if (t.has("bulk")) {
        const Value start = t.pointer(t.operand(0), t.spelling().space).in_space(space::generic);
        builder.library("zluda_zero_words", ir::none, {start, t.read(1)});
    } else if (t.is("st")) {
        store(t);
    } else if (t.is("cp") && t.operand_count() >= 3) {
        copy_to_shared(t);
    } else if (t.is("alloca")) {
        allocate(t);
    } else if (t.is("stacksave")) {
        t.write(builder.save_stack().address());
    } else if (t.is("stackrestore")) {
        builder.restore_stack(builder.pointer_to(t.read(0), space::local));
    }
    // The rest are hints to caches, and waits for copies.
}

}  // namespace zluda::ptx
