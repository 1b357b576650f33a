#include "cpu_backend/codegen/vector/quads.h"

#include <llvm/Analysis/VectorUtils.h>

namespace zluda::cpu {
namespace {

using namespace llvm;

/// Between memory and the lanes' words, quads are in registers, four registers for each register's worth of lanes.
/// Lane `4 * part + index` of those is in that 16-byte part of the register with that index.
class QuadMover {
public:
    QuadMover(Lanes& lanes, const Quads& quads)
        : lanes_(lanes),
          quads_(quads),
          width_(lanes.abilities.register_lanes),
          quad_(FixedVectorType::get(lanes.getInt32Ty(), 4)) {}

    Parts move() {
        for (unsigned first = 0; is_store() && first < lanes_.geometry.lanes; first += width_) {
            Parts words;
            for (Value* word : quads_.stored)
                words.push_back(lanes_.CreateShuffleVector(word, createSequentialMask(first, width_, 0)));
            stored_.append(transposed(words));
        }
        Value* is_usual = lanes_.is_large ? lanes_.getFalse() : lanes_.all(lanes_.mask);
        if (quads_.regular_address) is_usual = lanes_.both(is_usual, quads_.is_regular);
        const Parts loaded = lanes_.either(is_usual, [&] { return move_all(); }, [&] { return move_active(); });
        if (is_store()) return {};
        Parts pieces[4], words;
        for (size_t first = 0; first < loaded.size(); first += 4) {
            for (const auto& [word, piece] : zip(pieces, transposed(ArrayRef(loaded).slice(first, 4))))
                word.push_back(piece);
        }
        for (const Parts& word : pieces) words.push_back(lanes_.join_rows(word));
        return words;
    }

private:
    bool is_store() const { return !quads_.stored.empty(); }

    /// Of the four by four words in each 16-byte part.
    Parts transposed(ArrayRef<Value*> rows) {
        const auto mix = [&](Value* a, Value* b, std::array<unsigned, 4> pattern) {
            SmallVector<int> places;
            for (unsigned part = 0; part < width_; part += 4) {
                for (const unsigned place : pattern) places.push_back(part + place % 4 + place / 4 * width_);
            }
            return lanes_.CreateShuffleVector(a, b, places);
        };
        Parts result;
        for (const unsigned half : {0, 2}) {
            Value* upper = mix(rows[0], rows[1], {half, half + 4, half + 1, half + 5});
            Value* lower = mix(rows[2], rows[3], {half, half + 4, half + 1, half + 5});
            result.push_back(mix(upper, lower, {0, 1, 4, 5}));
            result.push_back(mix(upper, lower, {2, 3, 6, 7}));
        }
        return result;
    }

    /// Volatile, because reading an address back is cheaper than the extraction that LLVM would make of it.
    void spill_addresses() {
        Value* addresses = quads_.addresses();
        pointer_ = addresses->getType()->getScalarType();
        lanes_.CreateAlignedStore(addresses, lanes_.scratch(0, pointer_), Align(64), true);
    }
    Value* spilled_address(Value* lane) {
        return lanes_.CreateLoad(pointer_, lanes_.CreateGEP(pointer_, lanes_.scratch(0, pointer_), lane), true);
    }

    Parts move_all() {
        if (!quads_.regular_address) spill_addresses();
        Parts loaded;
        for (unsigned index = 0; index < lanes_.geometry.lanes / width_ * 4; ++index) {
            Parts parts;
            for (unsigned part = 0; part < width_; part += 4) {
                const unsigned lane = index / 4 * width_ + part + index % 4;
                Value* address =
                    quads_.regular_address ? quads_.regular_address(lane) : spilled_address(lanes_.getInt32(lane));
                if (is_store()) {
                    lanes_.CreateAlignedStore(
                        lanes_.CreateShuffleVector(stored_[index], createSequentialMask(part, 4, 0)), address,
                        quads_.alignment);
                } else {
                    parts.push_back(lanes_.CreateAlignedLoad(quad_, address, quads_.alignment));
                }
            }
            if (!is_store()) loaded.push_back(lanes_.join_rows(parts));
        }
        return loaded;
    }

    Parts move_active() {
        spill_addresses();
        Value* buffer = lanes_.scratch(0, quad_);
        Type* whole = FixedVectorType::get(lanes_.getInt32Ty(), width_);
        for (const auto& [index, value] : enumerate(stored_))
            lanes_.CreateStore(value, lanes_.CreateConstGEP1_32(whole, buffer, index));
        lanes_.over_lanes([&](Value* lane) {
            Value* index = lanes_.CreateMul(lanes_.CreateAnd(lane, 3), lanes_.getInt64(width_ / 4));
            Value* part = lanes_.CreateLShr(lanes_.CreateAnd(lane, width_ - 1), 2);
            Value* place = lanes_.CreateAdd(lanes_.CreateAnd(lane, -uint64_t{width_}), lanes_.CreateAdd(index, part));
            Value *near = lanes_.CreateGEP(quad_, buffer, place), *far = spilled_address(lane);
            lanes_.CreateAlignedStore(lanes_.CreateAlignedLoad(quad_, is_store() ? near : far, quads_.alignment),
                                      is_store() ? far : near, quads_.alignment);
        });
        Parts loaded;
        for (unsigned index = 0; !is_store() && index < lanes_.geometry.lanes / width_ * 4; ++index)
            loaded.push_back(lanes_.CreateLoad(whole, lanes_.CreateConstGEP1_32(whole, buffer, index)));
        return loaded;
    }

    Lanes& lanes_;
    const Quads& quads_;
    const unsigned width_;
    Type *const quad_, *pointer_ = nullptr;
    Parts stored_;
};

}  // namespace

Parts move_quads(Lanes& lanes, const Quads& quads) { return QuadMover(lanes, quads).move(); }

}  // namespace zluda::cpu
