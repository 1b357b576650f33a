// atom and red
#include "ptx/lower/floats.h"

namespace zluda::ptx {
namespace {

ir::Update update_of(const Translator& t) {
    using enum ir::Update;
    if (t.has("add")) return is_float(t.type()) ? float_add : add;
    if (t.has("min")) return is_signed(t.type()) ? signed_min : unsigned_min;
    if (t.has("max")) return is_signed(t.type()) ? signed_max : unsigned_max;
    if (t.has("and")) return bit_and;
    if (t.has("or")) return bit_or;
    if (t.has("xor")) return bit_xor;
    return t.has("inc") ? increment : t.has("dec") ? decrement : exchange;
}

Value combine_halves(Translator& t, Value old, Value operand) {
    const Type element = element_of(t.type());
    const Values a = unpack(old.as(operand.type()), t.type()), b = unpack(operand, t.type());
    Values results;
    for (size_t index = 0; index < a.size(); ++index) {
        const Value x = widen(a[index], element), y = widen(b[index], element);
        const Value result =
            t.has("add") ? x + y : t.builder.intrinsic(t.has("min") ? "minimumnum" : "maximumnum", {x, y});
        results.push_back(narrow(result, element));
    }
    return pack(results).as_integer();
}

Value update_halves(Translator& t, Value pointer, Value operand, const ir::Access& access) {
    ir::Builder& builder = t.builder;
    const ir::Type word = ir::integer(operand.bits());
    const ir::Access plain{.alignment = access.alignment};
    const Value slot = builder.allocate(word);
    builder.store(builder.load(word, pointer, {access.alignment, ir::Ordering::relaxed, access.scope}), slot, plain);
    const ir::Block attempt = builder.add_block(), done = builder.add_block();
    builder.continue_in(attempt);
    const Value expected = builder.load(word, slot, plain);
    const Value found = builder.compare_and_swap(pointer, expected, combine_halves(t, expected, operand), access);
    builder.store(found, slot, plain);
    builder.branch(found.equals(expected), done, attempt);
    builder.continue_in(done);
    return found;
}

Value swap_128_bits(Translator& t, Value pointer) {
    ir::Builder& builder = t.builder;
    const Value old = builder.allocate(16, 8);
    const Values expected = ir::split(t.read(2), 2), replacement = ir::split(t.read(t.has("cas") ? 3 : 2), 2);
    t.kernel.facts().uses_messages = true;
    builder.library("zluda_swap_b128", ir::none,
                    {pointer.in_space(space::generic), old.in_space(space::generic), builder.word(t.has("cas")),
                     expected[0], expected[1], replacement[0], replacement[1]});
    return ir::join(builder.load(ir::i64, 2, old, {.alignment = 8}));
}

}  // namespace

Value update_atomically(Translator& t, Value pointer, Value operand, const ir::Access& access) {
    const bool is_half = bits_of(element_of(t.type())) == 16;
    return is_half ? update_halves(t, pointer, operand, access)
                   : t.builder.update(update_of(t), pointer, operand, access);
}

void translate_atomic(Translator& t) {
    const size_t address = t.is("atom") ? 1 : 0;
    const Value pointer = t.pointer(t.operand(address), t.spelling().space);
    ir::Access access = access_of(t, ir::Ordering::relaxed);
    access.alignment = bytes_of(t.type());
    if (t.type() == Type::b128) return t.write(swap_128_bits(t, pointer));
    if (t.has("cas")) return t.write(t.builder.compare_and_swap(pointer, t.read(2), t.read(3), access));

    // A vector is atomic element by element.
    Values values = t.read_all(address + 1);
    for (size_t index = 0; index < values.size(); ++index) {
        values[index] = update_atomically(t, pointer.offset(index * access.alignment), values[index], access);
    }
    if (t.is("atom")) t.write_all(values);
}

}  // namespace zluda::ptx
