#include "cpu_backend/codegen/vector/merging.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

#include "cpu_backend/codegen/vector/runs.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// An address without its constant part.
struct Origin {
    const Value* root;
    SmallVector<std::pair<const Value*, uint64_t>, 2> terms;

    bool operator==(const Origin&) const = default;
};

struct Member {
    Instruction* access;
    int64_t start, end;
};

/// Loads or stores with one origin, in the order of the program, that could all be made at the same moment.
struct Bundle {
    Origin origin;
    SmallVector<Member> members;

    Instruction& first() const { return *members.front().access; }
};

std::pair<Origin, int64_t> split_address(Value* address) {
    using namespace PatternMatch;
    SmallMapVector<Value*, APInt, 4> indices;
    APInt constant(64, 0);
    // No valid offset into shared memory is near an overflow.
    const bool is_shared = address->getType()->getPointerAddressSpace() == ptx::space::shared;
    while (auto* step = dyn_cast<GetElementPtrInst>(address)) {
        if (!step->collectOffset(step->getDataLayout(), 64, indices, constant)) return {{step}, 0};
        address = step->getPointerOperand();
    }
    Origin origin{address};
    for (auto [index, scale] : indices) {
        Value* inner = nullptr;
        const APInt* added = nullptr;
        if (is_shared && match(index, m_SExt(m_Value(inner)))) index = inner;
        while ((is_shared || index->getType()->isIntegerTy(64)) && index->getType()->getScalarSizeInBits() >= 32 &&
               match(index, m_AddLike(m_Value(inner), m_APInt(added)))) {
            constant += added->sext(64) * scale;
            index = inner;
        }
        origin.terms.emplace_back(index, scale.getZExtValue());
    }
    return {origin, constant.getSExtValue()};
}

unsigned space_of(const Instruction& access) { return getLoadStoreAddressSpace(&access); }

/// Whether `access` and `other` have to stay in their order.
bool conflicts(const Instruction& access, const Instruction& other) {
    if (!other.willReturn()) return true;
    if (access.hasMetadata(LLVMContext::MD_invariant_load) || other.hasMetadata(LLVMContext::MD_invariant_load))
        return false;
    if (!(isa<StoreInst>(access) ? other.mayReadOrWriteMemory() : other.mayWriteToMemory())) return false;
    if (!isa<LoadInst, StoreInst>(other) || other.isVolatile() || other.isAtomic()) return true;
    return space_of(access) == space_of(other) || space_of(access) == ptx::space::generic ||
           space_of(other) == ptx::space::generic;
}

/// 0 unless the access would gain by merging.
unsigned mergeable_bytes(const Instruction& instruction, const Shapes& shapes) {
    const Value* address = getLoadStorePointerOperand(&instruction);
    if (!address || instruction.isVolatile() || instruction.isAtomic() || shapes[address].is_level()) return 0;
    const Type* type = getLoadStoreType(&instruction);
    const unsigned bits = type->getPrimitiveSizeInBits();
    if (!is_contained({8U, 16U, 32U, 64U}, bits) || type->getScalarSizeInBits() < 8) return 0;
    // Up to these distances, whole vectors are moved as it is.
    const uint64_t bytes = bits / 8, step = likely_step(address, shapes);
    return step == 0 || step > (bytes < 4 ? 4 * bytes : bytes) ? bytes : 0;
}

/// `members` lie within the `bytes` from `start`, each in one word or in two whole ones.
void merge_window(ArrayRef<Member> members, int64_t start, unsigned bytes, const Member& anchor) {
    const bool is_store = isa<StoreInst>(anchor.access);
    IRBuilder<> builder(anchor.access);
    Type* type = FixedVectorType::get(builder.getInt32Ty(), bytes / 4);
    Value* address =
        builder.CreatePtrAdd(getLoadStorePointerOperand(anchor.access), builder.getInt64(start - anchor.start));
    SmallVector<Value*, 4> words(bytes / 4, builder.getInt32(0));
    if (!is_store) {
        Value* whole = builder.CreateAlignedLoad(type, address, Align(1));
        for (unsigned word = 0; word < words.size(); ++word) words[word] = builder.CreateExtractElement(whole, word);
    }
    for (const Member& member : members) {
        const unsigned word = (member.start - start) / 4, shift = (member.start - start) % 4 * 8;
        Type* number = builder.getIntNTy((member.end - member.start) * 8);
        const bool is_double = number->isIntegerTy(64);
        if (is_store) {
            Value* bits = builder.CreateBitCast(member.access->getOperand(0), number);
            if (is_double) words[word + 1] = builder.CreateTrunc(builder.CreateLShr(bits, 32), builder.getInt32Ty());
            bits = builder.CreateShl(builder.CreateZExtOrTrunc(bits, builder.getInt32Ty()), shift);
            words[word] = builder.CreateOr(bits, words[word]);
        } else {
            Value* bits = builder.CreateZExtOrTrunc(builder.CreateLShr(words[word], shift), number);
            if (is_double)
                bits = builder.CreateOr(bits, builder.CreateShl(builder.CreateZExt(words[word + 1], number), 32));
            member.access->replaceAllUsesWith(builder.CreateBitCast(bits, member.access->getType()));
        }
    }
    if (!is_store) return;
    Value* whole = PoisonValue::get(type);
    for (unsigned word = 0; word < words.size(); ++word) whole = builder.CreateInsertElement(whole, words[word], word);
    builder.CreateAlignedStore(whole, address, Align(1));
}

/// Adds the accesses that it has replaced to `merged`.
void merge(Bundle& bundle, SmallPtrSetImpl<Instruction*>& merged) {
    const bool is_store = isa<StoreInst>(bundle.first());
    const Member anchor = is_store ? bundle.members.back() : bundle.members.front();
    sort(bundle.members, [](const Member& a, const Member& b) { return a.start < b.start; });
    const int64_t lowest = bundle.members.front().start;
    // A load may read the gaps between members, which are on their pages. A store fills its window exactly.
    const auto members_in = [&](int64_t start, int64_t end) {
        SmallVector<Member> found;
        int64_t filled = 0;
        for (const Member& member : bundle.members) {
            const int64_t bytes = member.end - member.start, in_word = (member.start - start) % 4;
            if (member.start < start || member.end > end || in_word + std::min<int64_t>(bytes, 4) > 4) continue;
            found.push_back(member);
            filled += bytes;
        }
        const bool fits = !found.empty() && found.front().start == start && found.back().end == end;
        return fits && (!is_store || filled == end - start) ? found : SmallVector<Member>();
    };
    const auto is_new = [&](const Member& member) { return !merged.contains(member.access); };
    for (const Member& member : bundle.members) {
        for (const int64_t bytes : {16, 8, 4}) {
            // The last window may overlap the one before it.
            for (int64_t start = member.start; is_new(member) && start >= std::max(lowest, member.end - bytes);
                 --start) {
                SmallVector<Member> found = members_in(start, start + bytes);
                const auto is_this = [&](const Member& other) { return other.access == member.access; };
                if (count_if(found, is_new) < 2 || none_of(found, is_this)) continue;
                if (!is_store) erase_if(found, std::not_fn(is_new));
                merge_window(found, start, bytes, anchor);
                for (const Member& each : found) merged.insert(each.access);
            }
        }
    }
}

void find_bundles(BasicBlock& block, const Shapes& shapes, std::vector<Bundle>& found) {
    constexpr size_t max_open = 16, max_members = 64;
    std::vector<Bundle> open;
    const auto close_if = [&](auto is_closed) {
        const auto closed = std::ranges::partition(open, std::not_fn(is_closed));
        std::ranges::copy_if(closed, std::back_inserter(found),
                             [](const Bundle& each) { return each.members.size() > 1; });
        open.erase(closed.begin(), closed.end());
    };
    for (Instruction& instruction : block) {
        const unsigned bytes = mergeable_bytes(instruction, shapes);
        const auto [origin, start] =
            bytes ? split_address(getLoadStorePointerOperand(&instruction)) : std::pair<Origin, int64_t>();
        const auto is_overlapped = [&](const Member& member) {
            return member.start < start + bytes && start < member.end;
        };
        const auto takes_it = [&](const Bundle& bundle) {
            return bytes && bundle.origin == origin && bundle.first().getOpcode() == instruction.getOpcode() &&
                   bundle.first().hasMetadata(LLVMContext::MD_invariant_load) ==
                       instruction.hasMetadata(LLVMContext::MD_invariant_load) &&
                   bundle.members.size() < max_members && none_of(bundle.members, is_overlapped);
        };
        close_if([&](const Bundle& bundle) { return !takes_it(bundle) && conflicts(bundle.first(), instruction); });
        if (!bytes) continue;
        if (open.size() == max_open) close_if([](const Bundle&) { return true; });
        const auto bundle = find_if(open, takes_it);
        (bundle == open.end() ? open.emplace_back(Bundle{origin}) : *bundle)
            .members.push_back({&instruction, start, start + bytes});
    }
    close_if([](const Bundle&) { return true; });
}

}  // namespace

bool merge_accesses(Function& kernel, const Shapes& shapes) {
    std::vector<Bundle> bundles;
    for (BasicBlock& block : kernel) find_bundles(block, shapes, bundles);
    SmallPtrSet<Instruction*, 32> merged;
    for (Bundle& bundle : bundles) merge(bundle, merged);
    for (Instruction* access : merged) access->eraseFromParent();
    return !merged.empty();
}

}  // namespace zluda::cpu
