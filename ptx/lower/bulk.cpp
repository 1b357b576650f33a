// Bulk and asynchronous transfers. Each happens at once, and a cluster is the block itself.
#include "ptx/lower/translator.h"

namespace zluda::ptx {
namespace {

/// The state spaces that the modifiers name: the destination's, then the source's.
Space space_of_operand(const Translator& t, size_t operand) {
    for (const std::string_view modifier : t.spelling().modifiers) {
        if (const auto space = space_named(modifier); space && operand-- == 0) return *space;
    }
    return Space::generic;
}

void complete_transfer(Translator& t, size_t barrier, Value bytes) {
    const Space space = t.spelling().space == Space::generic ? Space::generic : Space::shared;
    const Value zero = t.builder.word(0);
    t.builder.library("zluda_mbarrier_update", ir::i64,
                      {t.pointer(t.operand(barrier), space).in_space(space::generic), zero, zero, -bytes});
}

/// Calls `body` with each multiple of `step` below `bytes`.
template <typename Body>
void for_each_offset(ir::Builder& builder, Value bytes, uint32_t step, Body body) {
    constexpr ir::Access access{.alignment = 4};
    const Value slot = builder.allocate(ir::i32);
    builder.store(builder.word(0), slot, access);
    const ir::Block test = builder.add_block(), round = builder.add_block(), done = builder.add_block();
    builder.continue_in(test);
    const Value offset = builder.load(ir::i32, slot, access);
    builder.branch(offset.below(bytes), round, done);
    builder.continue_in(round);
    body(offset);
    builder.store(offset + step, slot, access);
    builder.jump(test);
    builder.continue_in(done);
}

void copy(Translator& t) {
    ir::Builder& builder = t.builder;
    const Value to = t.pointer(t.operand(0), space_of_operand(t, 0)),
                from = t.pointer(t.operand(1), space_of_operand(t, 1));
    const Value bytes = t.read(2);
    if (t.has("reduce")) {
        const uint32_t size = bytes_of(t.type());
        for_each_offset(builder, bytes, size, [&](Value offset) {
            const Value operand = builder.load(ir_type_of(t.type()), from.offset(offset), {.alignment = size});
            update_atomically(t, to.offset(offset), operand, {size, ir::Ordering::relaxed});
        });
    } else if (t.has("cp_mask")) {
        const Value mask = t.read(t.operand(t.operand_count() - 1), Type::b16).resize(32);
        for_each_offset(builder, bytes, 1, [&](Value offset) {
            const ir::Block wanted = builder.add_block(), next = builder.add_block();
            builder.branch((mask >> offset % 16).resize(1), wanted, next);
            builder.continue_in(wanted);
            builder.store(builder.load(ir::integer(8), from.offset(offset), {}), to.offset(offset), {});
            builder.continue_in(next);
        });
    } else {
        // Volatile keeps LLVM from turning the loop into a call of the C library.
        for_each_offset(builder, bytes, 16, [&](Value offset) {
            builder.store(builder.load(ir::i32, 4, from.offset(offset), {.alignment = 16}), to.offset(offset),
                          {.alignment = 16, .is_volatile = true});
        });
    }
    if (!t.has("bulk_group")) complete_transfer(t, 3, bytes);
}

/// st.async and red.async
void send(Translator& t) {
    const Value pointer = t.pointer(t.operand(0), t.spelling().space);
    const Values values = t.read_all(1);
    ir::Access access = access_of(t, t.is("red") ? ir::Ordering::relaxed : ir::Ordering::plain);
    access.alignment = bytes_of(t.type()) * values.size();
    if (t.is("red")) {
        update_atomically(t, pointer, values[0], access);
    } else {
        t.builder.store(values, pointer, access);
    }
    if (t.operand_count() == 3) complete_transfer(t, 2, t.builder.word(access.alignment));
}

/// A request to take over another block's work may always fail, and here it does.
void control_launch(Translator& t) {
    ir::Builder& builder = t.builder;
    if (t.has("query_cancel"))
        return t.write_all(Values(t.spelling().vector, builder.constant(ir_type_of(t.type()), 0)));
    builder.store(Values(4, builder.word(0)), t.pointer(t.operand(0), t.spelling().space), {.alignment = 16});
    complete_transfer(t, 1, builder.word(16));
}

}  // namespace

void translate_bulk(Translator& t) {
    if (t.is("clusterlaunchcontrol")) return control_launch(t);
    if (!t.is("cp")) return send(t);
    if (t.operand_count() >= 3 && !t.has("prefetch")) copy(t);
}

}  // namespace zluda::ptx
