#include <algorithm>

#include "backend/native.h"
#include "zluda/maths/cudnn/convolution.h"

namespace zluda::maths {
namespace {

template <typename Bits>
void copy_row(const Bits* from, Index step, Bits* to, Index count) {
    // The common steps are constants, so that their loops become vector code.
    const auto copy = [&](auto by) {
        for (Index i = 0; i < count; ++i) to[i] = from[i * by];
    };
    if (step == 1) return copy(std::integral_constant<Index, 1>());
    step == 2 ? copy(std::integral_constant<Index, 2>()) : copy(step);
}

template <typename Bits>
void unfold_tap(const Patches& p, Index channel, int tap) {
    const int offsets[] = {p.offset(tap, 0), p.offset(tap, 1), p.offset(tap, 2)};
    const Index width = p.y.size[2], step = p.stride[2].value;
    // The outputs whose input lies within a row.
    const Index first = least(parts_of(greatest(-offsets[2], 0), step), width);
    const Index end = std::clamp(parts_of(greatest(p.x.size[2] - offsets[2], 0), step), first, width);

    Bits* to = &element<Bits>(p.matrix, p.column(channel, tap) * p.y.pixels());
    std::fill_n(to, p.y.pixels(), 0);
    Images::Place input{0, {0, 0, static_cast<int>(first * step + offsets[2])}};
    for (; input.image < p.y.count; ++input.image) {
        for (int plane = 0; plane < p.y.size[0]; ++plane) {
            input.at[0] = plane * static_cast<int>(p.stride[0].value) + offsets[0];
            for (int row = 0; row < p.y.size[1]; ++row, to += width) {
                input.at[1] = row * static_cast<int>(p.stride[1].value) + offsets[1];
                if (p.x.holds(input))
                    copy_row(&element<Bits>(p.x.data, p.x.position(input, channel)), step * p.x.stride[2], to + first,
                             end - first);
            }
        }
    }
}

/// A part is some columns of the matrix.
Index columns_per_part(const Patches& p) { return parts_of(1 << 15, p.y.pixels()); }

void unfold_part(void* argument, uint64_t part) {
    const auto& p = *static_cast<const Patches*>(argument);
    const Index bytes = size_of(p.x.type), first = part * columns_per_part(p);
    const auto unfold = bytes == 2 ? unfold_tap<uint16_t> : bytes == 4 ? unfold_tap<uint32_t> : unfold_tap<uint64_t>;
    for (Index i = first; i < least(first + columns_per_part(p), Index{p.x.channels} * p.taps()); ++i)
        unfold(p, i / p.taps(), static_cast<int>(i % p.taps()));
}

}  // namespace

bool unfold_on_host(Work& work, const Patches& patches) {
    const Images& x = patches.x;
    const Index span = x.position({x.count - 1, {x.size[0] - 1, x.size[1] - 1, x.size[2] - 1}}, x.channels - 1) + 1;
    if (work.backend() != Backend::cpu || size_of(x.type) == 1 || !Work::is_allocated(x.data, span * size_of(x.type)))
        return false;
    return work.submit([p = patches](void* queue) mutable {
        const Index parts = parts_of(Index{p.x.channels} * p.taps(), columns_per_part(p));
        static_cast<backend::HostThreads*>(queue)->share_out(parts, unfold_part, &p);
        return true;
    });
}

}  // namespace zluda::maths
