#include "zluda/maths/cublaslt/operand.h"

namespace zluda::maths {

Operand::Operand(cublasLtMatrixLayout_t descriptor, const void* data, cublasOperation_t operation)
    : operation_(operation) {
    const Layout& layout = as<Layout>(descriptor);
    require(static_cast<unsigned>(layout.order) <= CUBLASLT_ORDER_COL32_2R_4R4, "the order is unknown");
    require_support(layout.plane_offset == 0, "planar complex matrices are not supported");
    rows = static_cast<Index>(layout.rows), columns = static_cast<Index>(layout.columns), batch = layout.batch;
    require(rows >= 0 && columns >= 0 && batch > 0, "a size or a batch count is out of range");
    matrix = dense(address_of(data), element_type(layout.type), layout.leading, batch > 1 ? layout.batch_stride : 0);
    matrix.indirect = layout.batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY;

    const bool by_rows = layout.order == CUBLASLT_ORDER_ROW;
    if (layout.order >= CUBLASLT_ORDER_COL32) {
        constexpr Index heights[] = {1, 8, 32};
        const int kind = layout.order - CUBLASLT_ORDER_COL32;
        require(layout.leading >= parts_of(rows, heights[kind]) * heights[kind] * 32,
                "a leading dimension is too small");
        tiles_ = {rows, columns, batch, {}, matrix, static_cast<Retiling::Order>(kind)};
    }
    // With a leading dimension of zero, all columns are the same one.
    require(layout.leading == 0 || layout.leading >= (by_rows ? columns : rows), "a leading dimension is too small");
    matrix = operated(by_rows ? matrix.transposed() : matrix, operation);
    if (operation != CUBLAS_OP_N) std::swap(rows, columns);
}

void Operand::untile(Work& work, Scratch& scratch) {
    if (!tiles_ || !matrix.data) return;
    tiles_->plain = temporary(scratch, matrix.type, tiles_->m, tiles_->n, batch);
    if (batch == 1) tiles_->plain.batch_stride = 0;
    work.launch(Type::f32, blocks_for_rows(tiles_->m, tiles_->n * batch), *tiles_);
    matrix = operated(tiles_->plain, operation_);
}

void Operand::write_back(Work& work) {
    if (!tiles_) return;
    tiles_->writes_tiles = true;
    work.launch(Type::f32, blocks_for_rows(tiles_->m, tiles_->n * batch), *tiles_);
}

}  // namespace zluda::maths
