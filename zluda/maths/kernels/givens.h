// rotg and rotmg, which run on the host or on the device according to the pointer mode.
#pragma once

#include "zluda/maths/kernels/matrix.h"

namespace zluda::maths {

template <typename T>
void set_up_plane_rotation(const RotationSetup& p) {
    using R = Real<T>;
    const T a = load<T>(p.arguments[0], 0, p.type), b = load<T>(p.arguments[1], 0, p.type);
    const R length = hypotenuse(magnitude(a), magnitude(b));
    R c = 1;
    T r = a, s = 0;
    if constexpr (is_complex_number<T>) {
        if (a == T(0) && length != 0) {
            c = 0, s = 1, r = b;
        } else if (length != 0) {
            const T phase = a / magnitude(a);
            c = magnitude(a) / length, s = phase * conjugate(b) / length, r = phase * length;
        }
    } else {
        const bool a_leads = magnitude(a) > magnitude(b);
        r = (a_leads ? a : b) < 0 ? -length : length;
        if (length != 0) c = a / r, s = b / r;
        store<T>(p.arguments[1], 0, p.type, length == 0 ? 0 : a_leads ? s : c != 0 ? 1 / c : 1);
    }
    store(p.arguments[0], 0, p.type, r);
    store(p.arguments[2], 0, real_type(p.type), c);
    store(p.arguments[3], 0, p.type, s);
}

template <typename R>
void set_up_modified_rotation(const RotationSetup& p) {
    const auto argument = [&](int i) { return load<R>(p.arguments[i], 0, p.type); };
    const auto result = [&](int i, R value) { store(p.arguments[4], i, p.type, value); };
    R d1 = argument(0), d2 = argument(1), x = argument(2);
    const R y = argument(3), weight1 = d1 * x * x, weight2 = d2 * y * y;
    if (d1 >= 0 && d2 * y == 0) return result(0, -2);

    R flag = -1, h11 = 0, h12 = 0, h21 = 0, h22 = 0;
    if (d1 >= 0 && magnitude(weight1) > magnitude(weight2)) {
        flag = 0, h11 = h22 = 1, h21 = -y / x, h12 = d2 * y / (d1 * x);
        const R growth = 1 - h12 * h21;
        d1 /= growth, d2 /= growth, x *= growth;
    } else if (d1 >= 0 && weight2 >= 0) {
        flag = 1, h12 = 1, h21 = -1, h11 = d1 * x / (d2 * y), h22 = x / y;
        const R growth = 1 + h11 * h22, first = d2 / growth;
        d2 = d1 / growth, d1 = first, x = y * growth;
    } else {
        d1 = d2 = x = 0;
    }

    // The weights are kept within 2^±24, and the matrix makes up for it.
    const auto rescale = [&](R& weight, R& left, R& right, R& value) {
        while (weight != 0 && !is_nan(weight * 0) &&
               (magnitude(weight) <= R(0x1p-24) || magnitude(weight) >= R(0x1p24))) {
            const R factor = magnitude(weight) < 1 ? R(0x1p-12) : R(0x1p12);
            flag = -1, weight /= factor * factor, left *= factor, right *= factor, value *= factor;
        }
    };
    R unused = 0;
    rescale(d1, h11, h12, x);
    rescale(d2, h21, h22, unused);

    store(p.arguments[0], 0, p.type, d1);
    store(p.arguments[1], 0, p.type, d2);
    store(p.arguments[2], 0, p.type, x);
    result(0, flag);
    if (flag != 0) result(1, h11), result(4, h22);
    if (flag != 1) result(2, h21), result(3, h12);
}

template <typename T>
void set_up_rotation(const RotationSetup& p) {
    if constexpr (!is_complex_number<T>) {
        if (p.modified) return set_up_modified_rotation<T>(p);
    }
    set_up_plane_rotation<T>(p);
}

}  // namespace zluda::maths
