// Exchanges within a warp.
#include "ptx/lower/translator.h"

namespace zluda::ptx {
namespace {

Value ballot(Value members, Value truth) {
    return members.builder().primitive(Primitive::ballot, {members, truth.resize(32)});
}

void shuffle(Translator& t, Value members) {
    const Value lane = t.lane(), distance = t.read(2) & 31, control = t.read(3);
    const Value segment = control >> 8 & 31;
    const Value first = lane & segment, limit = first | (control & 31 & ~segment);
    const Value wanted = t.has("up")     ? lane - distance
                         : t.has("down") ? lane + distance
                         : t.has("bfly") ? lane ^ distance
                                         : first | (distance & ~segment);
    const Value in_range = t.has("up") ? ~wanted.below(limit, true) : ~wanted.above(limit, true);
    t.write(t.builder.primitive(Primitive::shuffle, {members, t.read(1), in_range.select(wanted, lane)}));
    t.write_second(in_range);
}

Value vote(Translator& t, Value members) {
    const Value truth = t.read(1);
    if (t.has("all")) return ballot(members, ~truth).equals(0);
    const Value yes = ballot(members, truth);
    if (t.has("uni")) return yes.equals(0) | ballot(members, ~truth).equals(0);
    return t.has("any") ? yes.differs(0) : yes;
}

void match(Translator& t, Value members) {
    const Value value = t.read(1);
    Value same;
    for (const Value word : ir::split(value, value.bits() / 32)) {
        const Value lanes =
            t.builder.library(t.has("any") ? "zluda_match_any" : "zluda_match_all", ir::i32, {members, word});
        same = same ? same & lanes : lanes;
    }
    t.write(same);
    t.write_second(same.differs(0));
}

Value reduce(Translator& t, Value members) {
    const std::string_view operation = t.spelling().which({"add", "min", "max", "and", "or", "xor"});
    const bool orders = operation == "min" || operation == "max";
    const std::string name = format("zluda_reduce_{}{}", operation,
                                    !orders               ? ""
                                    : is_signed(t.type()) ? "_s32"
                                                          : "_u32");
    return t.builder.library(name, ir::i32, {members, t.read(1)});
}

void elect(Translator& t, Value members) {
    const Value present = ballot(members, t.builder.word(1));
    const Value leader = t.builder.intrinsic("cttz", {present, t.builder.constant(ir::i1, 0)});
    t.write(leader);
    t.write_second(leader.equals(t.lane()));
}

}  // namespace

void translate_warp(Translator& t) {
    const Value members = t.has("sync") ? t.read(t.operand_count() - 1) : t.builder.primitive(Primitive::active_lanes);
    if (t.is("shfl")) return shuffle(t, members);
    if (t.is("match")) return match(t, members);
    if (t.is("elect")) return elect(t, members);
    t.write(t.is("vote") ? vote(t, members) : t.is("redux") ? reduce(t, members) : members);
}

}  // namespace zluda::ptx
