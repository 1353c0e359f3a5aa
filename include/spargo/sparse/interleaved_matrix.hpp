#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/dense/interleaved.hpp>
#include <spargo/sparse/interleaved_product.hpp>
#include <utility>

namespace spargo {

/// A `CrsMatrix`, `SlicedMatrix` or `BlockMatrix` as an operator on `Width` interleaved columns. It shares the matrix,
/// and a product reads that once.
template <detail::Interleavable Matrix, int Width = 8>
requires InterleavedWidth<Width>
class InterleavedMatrix {
 public:
  using scalar_type = typename Matrix::scalar_type;
  using device_type = typename Matrix::device_type;
  using vector_type = typename Matrix::vector_type;

  explicit InterleavedMatrix(Matrix A)
      : A_(std::move(A)), rows_(A_.row_layout().scaled(Width)), columns_(A_.column_layout().scaled(Width)) {}

  [[nodiscard]] const Context<device_type>& context() const { return A_.context(); }
  [[nodiscard]] const Layout& row_layout() const { return rows_; }
  [[nodiscard]] const Layout& column_layout() const { return columns_; }

  /// Y = A X.
  void apply(const vector_type& x, const vector_type& y) const { multiply(*this, x, y); }

  /// See `RowMatrix`.
  template <class Sum = Nothing, class Epilogue>
  Sum multiply_rows(const char* label, const vector_type& x, const Epilogue& epilogue) const {
    if (reinterpret_cast<std::uintptr_t>(x.data()) % 16 != 0)
      fail("InterleavedMatrix: x must be aligned to 16 bytes, as a whole view is; copy it to one");
    return detail::multiply_columns<Width, Sum>(A_, label, x, epilogue);
  }

 private:
  Matrix A_;
  Layout rows_;
  Layout columns_;
};

}  // namespace spargo
