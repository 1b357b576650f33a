#include "cpu_backend/codegen/checks/instrument.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <map>

#include "cpu_backend/checks/abi.h"
#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/checks/origins.h"
#include "cpu_backend/codegen/checks/shortcuts.h"
#include "ptx/lower/primitives.h"
#include "ptx/lower/separate.h"
#include "ptx/passes/meetings.h"
#include "support/format.h"

namespace zluda::cpu::checks {
namespace {

using namespace llvm;
using ptx::Primitive;

constexpr const char* program_marker = "zluda.program";
constexpr StringRef allocator = "zluda_aligned_malloc", deallocator = "zluda_free";

/// Whether it is only read and written, at fixed places inside it. If so, `accesses` gets those instructions.
bool is_plainly_safe(AllocaInst& variable, DenseSet<const Value*>& accesses) {
    const DataLayout& layout = variable.getDataLayout();
    const auto size = variable.getAllocationSize(layout);
    if (!size) return false;
    SmallVector<const Value*> found;
    for (SmallVector<std::pair<Value*, uint64_t>> pending{{&variable, 0}}; !pending.empty();) {
        const auto [pointer, offset] = pending.pop_back_val();
        for (User* user : pointer->users()) {
            APInt step(64, 0);
            auto* move = dyn_cast<GetElementPtrInst>(user);
            auto* store = dyn_cast<StoreInst>(user);
            if (isa<AddrSpaceCastInst>(user) || (move && move->accumulateConstantOffset(layout, step))) {
                pending.emplace_back(user, offset + step.getSExtValue());
            } else if ((isa<LoadInst>(user) || (store && store->getValueOperand() != pointer)) && offset < *size &&
                       offset + layout.getTypeStoreSize(getLoadStoreType(user)) <= *size) {
                found.push_back(user);
            } else {
                return false;
            }
        }
    }
    accesses.insert_range(found);
    return true;
}

struct Access {
    Value *pointer = nullptr, *stored = nullptr;
    Type* type = nullptr;
    Align alignment;
    uint32_t flags = 0;
};

Access access_of(Instruction& instruction) {
    const auto ordered = [&](AtomicOrdering ordering) -> uint32_t {
        return (instruction.isAtomic() || instruction.isVolatile() ? Site::strong : 0U) |
               (isReleaseOrStronger(ordering) ? Site::releases : 0U);
    };
    if (auto* load = dyn_cast<LoadInst>(&instruction)) {
        return {load->getPointerOperand(), nullptr, load->getType(), load->getAlign(),
                Site::reads | ordered(AtomicOrdering::NotAtomic)};
    }
    if (auto* store = dyn_cast<StoreInst>(&instruction)) {
        return {store->getPointerOperand(), store->getValueOperand(), store->getValueOperand()->getType(),
                store->getAlign(), Site::writes | ordered(store->getOrdering())};
    }
    // Locks are made of exchanges, and in shared memory they work without a fence.
    if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
        const bool exchanges = update->getOperation() == AtomicRMWInst::Xchg;
        return {update->getPointerOperand(), update->getValOperand(), update->getType(), update->getAlign(),
                Site::writes | ordered(update->getOrdering()) | (exchanges ? Site::releases : Site::reads)};
    }
    if (auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
        return {swap->getPointerOperand(), swap->getNewValOperand(), swap->getNewValOperand()->getType(),
                swap->getAlign(), Site::reads | Site::writes | ordered(AtomicOrdering::Release)};
    }
    return {};
}

/// What the functions of a module share.
struct Tables {
    StringMap<Constant*> places;
    uint32_t numbered_blocks = 0;
    std::map<uint32_t, uint32_t> sites_of_kind;
    bool has_barriers = false;
    /// Each takes long to compile, so a huge kernel has them only in part.
    uint32_t shortcuts_left = 1500;
};

class Instrumenter : IRBuilder<> {
public:
    Instrumenter(Function& function, Tables& tables)
        : IRBuilder(function.getContext()),
          function_(function),
          tables_(tables),
          post_dominators_(function),
          loops_(DominatorTree(function)),
          first_number_(tables.numbered_blocks) {
        post_dominators_.updateDFSNumbers();
        tables.numbered_blocks += post_dominators_.getRootNode()->getDFSNumOut() + 1;
    }

    void run(bool follows_values) {
        const SmallVector<Instruction*> all(make_pointer_range(instructions(function_)));
        SmallVector<AllocaInst*> watched;
        for (Instruction* instruction : all) {
            auto* variable = dyn_cast<AllocaInst>(instruction);
            if (variable && !is_plainly_safe(*variable, safe_)) watched.push_back(variable);
            const Loop* loop = ptx::is_barrier(*instruction) ? loops_.getLoopFor(instruction->getParent()) : nullptr;
            if (loop) loops_with_barriers_.insert(loop->getOutermostLoop());
        }
        for (Instruction* instruction : all) watch(*instruction);
        for (AllocaInst* variable : watched) watch_variable(*variable);
        ShortcutBuilder shortcuts(function_, follows_values, tables_.has_barriers);
        if (follows_values) follow_values(all, shortcuts);
        add_shortcuts(shortcuts);
    }

private:
    Constant* place_of(const Instruction& instruction) {
        std::string text;
        for (const DILocation* at = instruction.getDebugLoc(); at; at = at->getInlinedAt())
            text +=
                zluda::format("{}{}:{}", text.empty() ? "" : ", inlined at ", at->getFilename().str(), at->getLine());
        Constant*& place = tables_.places[text];
        if (!place) place = CreateGlobalString(text.empty() ? "an unknown line" : text);
        return place;
    }

    /// All but its place.
    Site describe(const Instruction& instruction, uint32_t flags, const Access& access) {
        const DomTreeNode* node = post_dominators_.getNode(instruction.getParent());
        const Loop* loop = loops_.getLoopFor(instruction.getParent());
        const bool has_range = node && !(loop && loops_with_barriers_.contains(loop->getOutermostLoop()));
        Site site{.flags = flags | access.flags, .first = first_number_ + (node ? node->getDFSNumIn() : 0)};
        site.end = has_range ? first_number_ + node->getDFSNumOut() : site.first;
        if (!access.pointer) return site;
        site.bytes = function_.getDataLayout().getTypeStoreSize(access.type);
        site.alignment = access.alignment.value();
        site.space = access.pointer->getType()->getPointerAddressSpace();
        const uint32_t kind = site.space == ptx::space::shared  ? Shortcuts::shared_windows
                              : site.space == ptx::space::local ? Shortcuts::local_windows
                                                                : Shortcuts::other_windows;
        site.window = kind + tables_.sites_of_kind[kind]++ % Shortcuts::windows_of_kind;
        return site;
    }

    Constant* constant_of(const Site& site, const Instruction& instruction) {
        const StringRef numbers =
            StringRef(reinterpret_cast<const char*>(&site), sizeof site).substr(sizeof site.place);
        Constant* data =
            ConstantStruct::getAnon({place_of(instruction), ConstantDataArray::getString(Context, numbers, false)});
        return new GlobalVariable(*function_.getParent(), data->getType(), true, GlobalValue::PrivateLinkage, data,
                                  "site", nullptr, GlobalValue::NotThreadLocal, 0);
    }

    Constant* site_of(const Instruction& instruction, uint32_t flags = 0) {
        return constant_of(describe(instruction, flags, {}), instruction);
    }

    CallInst* call(const char* name, Value* site, ArrayRef<Value*> numbers = {}) {
        return call_checker(*this, name, site, numbers);
    }

    void watch(Instruction& instruction) {
        SetInsertPoint(&instruction);
        if (const Access access = access_of(instruction); access.pointer) return watch_access(instruction, access);
        if (isa<FenceInst>(instruction)) call(service::fence, site_of(instruction));
        auto* called = dyn_cast<CallInst>(&instruction);
        if (!called) return;
        const auto primitive = ptx::primitive_of(called);
        const StringRef name = called->getCalledOperand()->getName();
        if (ptx::is_barrier(*called)) {
            watch_barrier(*called);
        } else if (ptx::is_warp_meeting(*called)) {
            const bool shuffles = primitive == Primitive::shuffle;
            CallInst* meeting =
                call(service::meeting, site_of(*called),
                     {called->getArgOperand(0), shuffles ? called->getArgOperand(2) : getInt64(0), getInt64(0)});
            if (shuffles && called->hasMetadata(program_marker)) shuffles_.emplace_back(called, meeting);
        } else if (name == deallocator) {
            call(service::free, site_of(*called), {called->getArgOperand(0)});
        } else if (name == allocator) {
            SetInsertPoint(called->getNextNode());
            call(service::heap, site_of(*called), {called, called->getArgOperand(0)});
        }
    }

    void watch_barrier(CallInst& barrier) {
        Constant* site = site_of(barrier, barrier.hasMetadata(ptx::aligned_marker) ? Site::aligned : 0U);
        CallInst* approach = call(service::barrier, site, {barrier.getArgOperand(0), barrier.getArgOperand(1)});
        const auto* threads = dyn_cast<Constant>(barrier.getArgOperand(1));
        const bool is_for_all =
            threads && threads->isNullValue() && ptx::primitive_of(&barrier) != Primitive::barrier_arrive;
        SetInsertPoint(barrier.getNextNode());
        barriers_.emplace_back(approach, &barrier, is_for_all ? call(service::released, site) : nullptr);
    }

    void watch_access(Instruction& instruction, const Access& access) {
        const DataLayout& layout = function_.getDataLayout();
        const unsigned space = access.pointer->getType()->getPointerAddressSpace();
        APInt offset(layout.getIndexSizeInBits(space), 0);
        const Value* base = access.pointer->stripAndAccumulateConstantOffsets(layout, offset, true);
        bool may_be_null = false, may_be_freed = false;
        const uint64_t known = base->getPointerDereferenceableBytes(layout, may_be_null, may_be_freed);
        const bool is_parameter = space == ptx::space::arguments && offset.ult(known);
        if (is_parameter || safe_.contains(&instruction) || is_in_block(access.pointer)) return;
        const uint64_t bits = layout.getTypeSizeInBits(access.type);
        const bool has_value = isa<StoreInst>(instruction) && bits <= 64 && !access.type->isPtrOrPtrVectorTy();
        const Site site = describe(instruction, has_value ? Site::has_value : 0U, access);
        CallInst* check = call(
            service::access, constant_of(site, instruction),
            {access.pointer, has_value ? CreateBitCast(access.stored, getIntNTy(bits)) : getInt64(0), getInt64(0)});
        accesses_.push_back({check, site, loops_.getLoopDepth(instruction.getParent())});
        checks_[&instruction] = check;
        if (isa<LoadInst>(instruction) && space != ptx::space::global && space != ptx::space::arguments)
            loaded_[&instruction] = check;
    }

    bool is_in_block(const Value* pointer) const {
        while (isa<GetElementPtrInst, AddrSpaceCastInst>(pointer)) pointer = cast<User>(pointer)->getOperand(0);
        return pointer == block_of(function_);
    }

    void watch_variable(AllocaInst& variable) {
        const DataLayout& layout = function_.getDataLayout();
        SetInsertPoint(variable.getNextNode());
        Value* bytes = CreateMul(CreateZExt(variable.getArraySize(), getInt64Ty()),
                                 getInt64(layout.getTypeAllocSize(variable.getAllocatedType())));
        call(service::local, site_of(variable, variable.hasMetadata(program_marker) ? 0U : Site::is_written),
             {&variable, bytes});
        // A gap after it, so that an overrun does not land in the next one.
        if (const auto size = variable.getAllocationSize(layout)) {
            variable.setAllocatedType(ArrayType::get(getInt8Ty(), *size + std::clamp<uint64_t>(*size, 64, 1024)));
            variable.setOperand(0, getInt32(1));
        }
    }

    void follow_values(ArrayRef<Instruction*> all, ShortcutBuilder& shortcuts) {
        for (const auto& [shuffle, meeting] : shuffles_) loaded_[shuffle] = shortcuts.origin_after(*shuffle);
        const Origins origins(function_, std::move(loaded_));
        for (const auto& [shuffle, meeting] : shuffles_) {
            if (Value* origin = origins.of(shuffle->getArgOperand(1))) meeting->setArgOperand(5, origin);
        }
        SmallVector<std::tuple<Instruction*, Constant*, Value*>> uses;
        for (Instruction* instruction : all) {
            SetInsertPoint(instruction);
            Value* deciding = nullptr;
            if (CallInst* check = checks_.lookup(instruction)) {
                const Access access = access_of(*instruction);
                deciding = access.pointer;
                // A vector may be defined in part, which memory that is still to be read cannot record.
                const bool is_whole = !access.type->isVectorTy() ||
                                      access.pointer->getType()->getPointerAddressSpace() == ptx::space::global;
                if (Value* origin = origins.of(access.stored); origin && is_whole) check->setArgOperand(5, origin);
                instruction = check;
            } else if (instruction->isTerminator() && instruction->getNumSuccessors() > 1 &&
                       instruction->hasMetadata(program_marker)) {
                deciding = instruction->getOperand(0);
            }
            if (Value* origin = origins.of(deciding)) uses.emplace_back(instruction, site_of(*instruction), origin);
        }
        for (const auto& [instruction, site, origin] : uses) {
            SetInsertPoint(instruction);
            SetInsertPoint(SplitBlockAndInsertIfThen(CreateIsNotNull(origin), instruction, false));
            call(service::use, site, {origin});
        }
    }

    void add_shortcuts(ShortcutBuilder& shortcuts) {
        for (const auto& [approach, barrier, released] : barriers_)
            shortcuts.add_to_barrier(*approach, *barrier, released);
        std::ranges::sort(accesses_, std::greater(), &WatchedAccess::loop_depth);
        accesses_.truncate(std::min<size_t>(accesses_.size(), tables_.shortcuts_left));
        tables_.shortcuts_left -= accesses_.size();
        for (const WatchedAccess& access : accesses_) shortcuts.add_to_access(*access.check, access.site);
    }

    struct WatchedAccess {
        CallInst* check;
        Site site;
        unsigned loop_depth;
    };

    Function& function_;
    Tables& tables_;
    PostDominatorTree post_dominators_;
    const LoopInfo loops_;
    const uint32_t first_number_;
    DenseSet<const Loop*> loops_with_barriers_;
    DenseSet<const Value*> safe_;
    DenseMap<Instruction*, CallInst*> checks_;
    DenseMap<Value*, Value*> loaded_;
    SmallVector<std::pair<CallInst*, CallInst*>> shuffles_;
    SmallVector<WatchedAccess> accesses_;
    SmallVector<std::tuple<CallInst*, CallInst*, CallInst*>> barriers_;
};

}  // namespace

ptx::LoweredKernel lower(LLVMContext& context, std::string_view source) {
    static_assert(max_shared_extent == ptx::max_shared_bytes + ptx::max_shared_gap_bytes);
    ptx::SeparatedKernel separated = ptx::lower_separated(context, source);
    Module& module = *separated.kernel.module;
    IRBuilder<> builder(context);
    SmallVector<Constant*> entries;
    for (const ptx::SharedVariable& variable : separated.shared) {
        entries.push_back(
            ConstantStruct::getAnon({builder.CreateGlobalString(variable.name, "", 0, &module),
                                     builder.getInt32(variable.offset), builder.getInt32(variable.bytes)}));
    }
    Constant* table = ConstantStruct::getAnon(entries);
    module.insertGlobalVariable(new GlobalVariable(table->getType(), true, GlobalValue::ExternalLinkage, table,
                                                   separated.kernel.facts.name + variables_suffix));
    return std::move(separated.kernel);
}

void mark_program(Module& module) {
    for (Function& function : module) {
        for (Instruction& instruction : instructions(function)) {
            if (function.getSubprogram() &&
                (instruction.isTerminator() || isa<AllocaInst>(instruction) || ptx::is_warp_meeting(instruction)))
                instruction.setMetadata(program_marker, MDNode::get(module.getContext(), {}));
        }
    }
}

void instrument(Module& module, bool follows_values) {
    Tables tables{.has_barriers =
                      any_of(module, [](Function& each) { return any_of(instructions(each), ptx::is_barrier); })};
    for (Function& function : module) {
        // The heap's own records lie between its allocations.
        if (function.isDeclaration() || function.getName() == allocator || function.getName() == deallocator) continue;
        Instrumenter(function, tables).run(follows_values);
    }
}

}  // namespace zluda::cpu::checks
