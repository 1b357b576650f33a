// Moves, special registers and conversions of addresses.
#include <cstddef>

#include "ptx/lower/translator.h"
#include "ptx/syntax/special_registers.h"

namespace zluda::ptx {
namespace {

using Kind = Operand::Kind;

void move(Translator& t) {
    if (t.spelling().vector > 1) return t.write_all(t.read_all(1));
    const Operand& source = t.operand(1);
    Value value;
    if (source.is(Kind::vector) && source.count > 1) {
        const Type part = *type_named(format("b{}", bits_of(t.type()) / source.count));
        Values parts;
        for (const Operand& element : t.function.elements_of(source)) parts.push_back(t.read(element, part));
        value = ir::join(parts);
    } else {
        value = t.read(1);
    }
    t.write_all(t.operand(0).is(Kind::vector) ? ir::split(value, t.operand(0).count) : Values{value});
}

Value convert_address(Translator& t) {
    const Value address = t.read(1);
    switch (t.spelling().space) {
    case Space::shared:
        return t.has("to") ? t.builder.generic_to_shared(address).resize(64)
                           : t.builder.shared_to_generic(address.resize(32));
    case Space::global: return t.builder.global_address(address);
    case Space::constant: return t.builder.global_address(t.whole_address(address, Space::constant));
    case Space::local: return t.whole_address(address, Space::local);
    default: return address;
    }
}

Value lies_within(Value address, Value start, uint64_t bytes) { return (address - start).below(bytes); }

Value is_in_space(Translator& t) {
    ir::Builder& builder = t.builder;
    const Value address = t.read(1);
    const auto asks = [&](Primitive question) { return builder.primitive(question, {address}).differs(0); };
    const auto is_constant = [&] {
        Value found = builder.constant(ir::i1, 0);
        for (const Symbol* variable : t.kernel.constant_variables()) {
            found = found | lies_within(address, t.global_pointer(*variable).address(), variable->bytes);
        }
        return found;
    };
    switch (t.spelling().space) {
    case Space::shared: return asks(Primitive::is_shared);
    case Space::local: return asks(Primitive::is_local);
    case Space::param:
        return lies_within(address, builder.primitive(Primitive::parameters).address(),
                           t.kernel.facts().parameter_bytes);
    case Space::constant: return is_constant();
    default: return ~(asks(Primitive::is_shared) | asks(Primitive::is_local) | is_constant());
    }
}

Value environment_register(Translator& t, int64_t number) {
    if (number != 1 && number != 2) return t.builder.word(0);
    t.kernel.facts().uses_grid_workspace = true;
    return t.hidden_argument(ir::i64, offsetof(HiddenArguments, grid_workspace)).field(number == 1 ? 32 : 0, 32);
}

}  // namespace

Value read_special_register(Translator& t, const Operand& operand) {
    ir::Builder& builder = t.builder;
    const auto component = [&](Primitive primitive) {
        return operand.value < 3 ? builder.primitive(primitive, {builder.word(operand.value)}) : builder.word(0);
    };
    const auto own_lane = [&] { return builder.word(1) << t.lane(); };
    const auto dynamic_shared = [&] {
        return t.hidden_argument(ir::i32, offsetof(HiddenArguments, dynamic_shared_bytes));
    };
    using enum SpecialRegister;
    switch (static_cast<SpecialRegister>(operand.index)) {
    case tid: return component(Primitive::thread_id);
    case ntid: return component(Primitive::block_size);
    case ctaid:
    case clusterid: return component(Primitive::block_id);
    case nctaid:
    case nclusterid: return component(Primitive::grid_size);
    case laneid: return t.lane();
    case warpid: return builder.primitive(Primitive::thread_index) / warp_size;
    case nwarpid: return builder.word(64);
    case smid: return builder.primitive(Primitive::multiprocessor);
    case nsmid: return t.hidden_argument(ir::i32, offsetof(HiddenArguments, multiprocessors));
    case gridid: return t.hidden_argument(ir::i64, offsetof(HiddenArguments, grid_id));
    case cluster_nctaid: return builder.word(operand.value < 3);
    case cluster_nctarank: return builder.word(1);
    case lanemask_eq: return own_lane();
    case lanemask_lt: return own_lane() - 1;
    case lanemask_le: return own_lane() * 2 - 1;
    case lanemask_ge: return -own_lane();
    case lanemask_gt: return -(own_lane() * 2);
    case clock: return builder.primitive(Primitive::clock).resize(32);
    case clock_hi: return builder.primitive(Primitive::clock).field(32, 32);
    case clock64: return builder.primitive(Primitive::clock);
    case globaltimer: return builder.primitive(Primitive::time);
    case globaltimer_lo: return builder.primitive(Primitive::time).resize(32);
    case globaltimer_hi: return builder.primitive(Primitive::time).field(32, 32);
    case envreg: return environment_register(t, operand.value);
    case dynamic_smem_size: return dynamic_shared();
    case total_smem_size:
    case aggr_smem_size: {
        constexpr uint32_t allocation_unit = 128;
        return (dynamic_shared() + (t.kernel.facts().static_shared_bytes + allocation_unit - 1)) &
               ~(allocation_unit - 1);
    }
    default: return builder.constant(ir_type_of(operand.type), 0);  // a lone block, no counters, nothing reserved
    }
}

void translate_movement(Translator& t) {
    if (t.is("mov")) return move(t);
    if (t.is("cvta")) return t.write(convert_address(t));
    if (t.is("isspacep")) return t.write(is_in_space(t));
    if (t.is("mapa")) return t.write(t.read(1));
    // A cluster's only block has rank 0, and cache policies are hints that nothing reads.
    t.write(t.builder.constant(t.is("getctarank") ? ir::i32 : ir::i64, 0));
}

}  // namespace zluda::ptx
