#include "zluda/maths/cufft/transform.h"

#include <bit>

#include "zluda/maths/kernels/fourier.h"

namespace zluda::maths {
namespace {

using Extents = Transform::Extents;

/// Nothing if the length has a prime factor above 7.
std::optional<std::vector<int>> radices_of(Index length) {
    std::vector<int> radices;
    for (const int radix : {8, 4, 2, 7, 5, 3}) {
        for (; length % radix == 0; length /= radix) radices.push_back(radix);
    }
    return length == 1 ? std::optional(radices) : std::nullopt;
}

/// The shortest of a power of two, and five or six eighths of it, that holds a convolution of this length.
Index padded(Index length) {
    const auto power = static_cast<Index>(std::bit_ceil<uint64_t>(2 * length - 1));
    for (const Index eighths : {5, 6}) {
        if (power / 8 * eighths >= 2 * length - 1) return power / 8 * eighths;
    }
    return power;
}

/// Packed complex numbers, which each step moves to the other of two buffers.
class Signal {
public:
    Signal(Work& work, Type real, Index count) : work_(work), scratch_(work), real_(real), count_(count) {
        for (Address& buffer : buffers_) buffer = scratch_.take(2 * count, real);
        now = buffers_[0];
    }

    /// Along a dimension of `length`, whose elements are `inner` apart. The result goes to `last` if that is given.
    void transform(Index length, Index inner, int sign, Address last = 0) {
        const auto radices = radices_of(length);
        if (!radices) return convolve(length, inner, sign, last);
        Index stride = inner;
        for (const int& radix : *radices) {
            const Address from = move_on(&radix == &radices->back() ? last : 0);
            work_.launch(real_, blocks_for_rows(count_ / radix, 1),
                         Butterflies{from, now, radix, static_cast<int>(count_ / radix),
                                     Divisor(length * inner / radix), Divisor(stride), sign});
            stride *= radix;
        }
    }

    Address now;

private:
    /// Returns where the numbers were.
    Address move_on(Address wanted) {
        return std::exchange(now, wanted && wanted != now ? wanted : buffers_[now == buffers_[0]]);
    }

    void convolve(Index length, Index inner, int sign, Address last) {
        const Index longer = padded(length);
        const auto chirp = [&](Chirping::Step step, Address from, const Signal& to, Index its_inner) {
            work_.launch_threads(real_, to.count_,
                                 Chirping{step, from, to.now, static_cast<int>(to.count_), static_cast<int>(length),
                                          static_cast<int>(longer), Divisor(its_inner),
                                          Divisor(step == Chirping::crop ? length : longer), sign});
        };
        Signal filter(work_, real_, longer), spread(work_, real_, count_ / length * longer);
        chirp(Chirping::make_filter, 0, filter, 1);
        filter.transform(longer, 1, -1);
        chirp(Chirping::pad, move_on(last), spread, inner);
        spread.transform(longer, inner, -1);
        chirp(Chirping::apply_filter, filter.now, spread, inner);
        spread.transform(longer, inner, 1);
        chirp(Chirping::crop, spread.now, *this, inner);
    }

    Work& work_;
    Scratch scratch_;
    const Type real_;
    const Index count_;
    Address buffers_[2];
};

Transform::Placement packed(const Extents& size, Index row) {
    return {{size[1] * row, row, 1}, size[0] * size[1] * row};
}

/// The input or the output of one run.
class End {
public:
    End(const Transform& t, bool is_input, Address data, bool is_in_place) : t_(t), is_input_(is_input), data_(data) {
        const Transform::Side& side = is_input ? t.input : t.output;
        const Index half = t.size[2] / 2 + 1;
        is_complex_ = side.is_complex;
        kept_ = is_complex_ && !(t.input.is_complex && t.output.is_complex) ? half : t.size[2];
        // Real rows are padded to the length of the complex ones that share their memory.
        placement_ = side.placement.value_or(packed(t.size, !is_complex_ && is_in_place ? 2 * half : kept_));
    }

    Address at(Index member) const {
        return data_ + member * placement_.distance * size_of(t_.type) * (is_complex_ ? 2 : 1);
    }
    bool is_packed() const {
        return is_complex_ && !is_half(t_.type) && kept_ == t_.size[2] && placement_ == packed(t_.size, kept_);
    }

    void repack(Work& work, Index first, Index members, Address numbers) const {
        const Extents walked{t_.size[0], t_.size[1], is_input_ ? t_.size[2] : kept_};
        Repacking p{at(first),   numbers,   t_.type,
                    is_complex_, is_input_, static_cast<int>(members * walked[0] * walked[1] * walked[2])};
        for (int i = 0; i < 3; ++i)
            p.size[i] = static_cast<int>(t_.size[i]), p.walked[i] = Divisor(walked[i]),
            p.stride[i] = placement_.stride[i];
        p.kept = static_cast<int>(kept_), p.distance = placement_.distance;
        work.launch_threads(t_.type, p.count, p);
    }

private:
    const Transform& t_;
    bool is_input_, is_complex_;
    Address data_;
    Index kept_;
    Transform::Placement placement_;
};

}  // namespace

void Transform::run(Work& work, Address from, Address to, int sign) const {
    const End source(*this, true, from, from == to), target(*this, false, to, from == to);
    const Index count = size[0] * size[1] * size[2];
    // On the CPU, the passes over a part should find it in the cache.
    Index together = greatest<Index>((work.backend() == Backend::cpu ? 1 << 18 : 1 << 24) / count, 1);
    // Results in place could overwrite the inputs of a later part.
    if (from == to && (input.placement || output.placement) && batch * count <= max_elements) together = batch;
    for (Index first = 0; first < batch; first += together) {
        const Index members = least(together, batch - first);
        Signal signal(work, computed_in(type), members * count);
        if (source.is_packed()) {
            signal.now = source.at(first);
        } else {
            source.repack(work, first, members, signal.now);
        }
        Index inner = 1;
        for (int i = 2; i >= 0; inner *= size[i--])
            signal.transform(size[i], inner, sign,
                             inner * size[i] == count && target.is_packed() ? target.at(first) : 0);
        if (signal.now != target.at(first) || !target.is_packed()) target.repack(work, first, members, signal.now);
    }
}

}  // namespace zluda::maths
