#include "zluda/maths/core/tuned.h"

#include <climits>

#include "support/os/environment.h"

namespace zluda::maths {

std::optional<TunedLibrary> open_tuned_library(const std::vector<std::string>& files, const char* remedy) {
    const std::string chosen = os::variable("ZLUDA_BLAS");
    if (chosen == "portable") return std::nullopt;
    for (const std::string& file : chosen.empty() ? files : std::vector{chosen}) {
        try {
            return TunedLibrary{os::Library(file), file};
        } catch (const Error& error) {
            if (!chosen.empty())
                fail(Status::not_found, "ZLUDA_BLAS must be 'portable' or a library that loads: {}", error.what());
        }
    }
    tell_user_once(format("matrix products will be slow: {}", remedy));
    return std::nullopt;
}

std::optional<BlasOperand> as_blas_operand(const Matrix& matrix, Index rows, Index columns) {
    if (!matrix.is_plain() || rows > INT_MAX || columns > INT_MAX) return std::nullopt;
    const auto leading = [](const Matrix& stored, Index height, Index width) {
        const Index stride = width == 1 ? height : stored.column_stride;
        const bool fits = (height == 1 || stored.row_stride == 1) && stride >= height && stride <= INT_MAX;
        return fits ? static_cast<int>(stride) : 0;
    };
    const int by_columns = leading(matrix, rows, columns), by_rows = leading(matrix.transposed(), columns, rows);
    if (by_rows && matrix.conjugated) return BlasOperand{BlasOperand::adjoint, by_rows};
    if (by_columns) return BlasOperand{matrix.conjugated ? BlasOperand::conjugated : BlasOperand::as_is, by_columns};
    if (by_rows) return BlasOperand{BlasOperand::transposed, by_rows};
    return std::nullopt;
}

}  // namespace zluda::maths
