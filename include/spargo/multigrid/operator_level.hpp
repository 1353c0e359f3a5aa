#pragma once

#include <Kokkos_Core.hpp>
#include <functional>
#include <spargo/multigrid/polynomial_level.hpp>
#include <spargo/precond/chebyshev.hpp>
#include <string>
#include <utility>

// The levels and transfers of a hierarchy whose operators need not be stored.

namespace spargo::detail {

/// The base of a level for any operator.
template <Operator Op, class Scalar>
class OperatorLevel : public Level<Scalar, typename Op::device_type> {
 public:
  explicit OperatorLevel(const Op& A) : Level<Scalar, typename Op::device_type>(A.row_layout(), A.context().pooled()) {
    if constexpr (requires { A.pattern().entries(); }) entries_ = A.pattern().entries();
  }
  [[nodiscard]] std::int64_t entries() const override { return entries_; }

 private:
  std::int64_t entries_ = 0;
};

/// out = x + weight (b - of_product A x) / diagonal, or the plain residual if there is no diagonal.
template <class Scalar>
struct RichardsonRow {
  const Scalar* inverse_diagonal;
  const Scalar* x;
  const Scalar* b;
  Scalar* out;
  RealOf<Scalar> weight, of_product;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(int i, Scalar product) const {
    const Scalar residual = b[i] - of_product * product;
    out[i] = inverse_diagonal != nullptr ? x[i] + weight * inverse_diagonal[i] * residual : residual;
  }
};

/// Calls `epilogue(i, y[i])` for every local row.
template <class Scalar, class Device, class Epilogue>
SPARGO_LAUNCHER void finish_rows(const char* label, const Vector<Scalar, Device>& y, const Epilogue& epilogue) {
  const Scalar* ys = y.data();
  for_each(
      y.context(), label, y.local_size(), KOKKOS_LAMBDA(int i) { epilogue(i, ys[i]); });
}

/// inverse = 1 / diagonal. Collective.
template <class Scalar, class Device>
SPARGO_LAUNCHER void invert_elements(const Vector<Scalar, Device>& diagonal, const Vector<Scalar, Device>& inverse) {
  const Scalar* from = diagonal.data();
  Scalar* to = inverse.data();
  for_each(
      inverse.context(), "spargo::multigrid::invert_diagonal", inverse.local_size(),
      KOKKOS_LAMBDA(int i) { to[i] = is_finite(from[i]) ? Scalar(1) / from[i] : from[i]; });
  if (const auto row = first_non_finite(inverse))
    fail("Multigrid: the diagonal is zero or not finite in global row {} of a level with {} rows", *row,
         inverse.size());
}

/// A level smoothed by a Chebyshev polynomial in its operator over a given diagonal. It is the polynomial of
/// `Chebyshev` on `Jacobi`, but a step makes one pass over the vectors in place of four.
template <Operator Op, class Scalar = typename Op::scalar_type>
class ChebyshevLevel final : public OperatorLevel<Op, Scalar> {
  using V = typename Op::vector_type;
  using Real = RealOf<Scalar>;

 public:
  ChebyshevLevel(const Op& A, V diagonal, ChebyshevOptions options)
      : OperatorLevel<Op, Scalar>(A),
        A_(A),
        diagonal_(std::move(diagonal)),
        inverse_(V::uninitialized(A.row_layout(), A.context().pooled())),
        polynomial_(Polynomial::chebyshev(options.degree)),
        given_bound_(options.largest_eigenvalue) {
    require_layout(diagonal_.layout(), A.row_layout(), "the diagonal");
  }

  /// Reads the diagonal anew and bounds the spectrum.
  void take(const Op& A, double unit) {
    A_ = A;
    unit_ = unit;
    invert_elements(diagonal_, inverse_);
    auto jacobi = Jacobi<Scalar, typename Op::device_type>::from_inverse(inverse_);
    const double bound = given_bound_ > 0 ? given_bound_ : 1.1 * estimate_largest_eigenvalue(A_, jacobi);
    scale(polynomial_.weights.front() * unit / bound, inverse_, inverse_);  // so the first step is one product
  }

  void smooth() override {
    multiply_elements(inverse_, this->b, this->x);
    steps_from(1);
  }
  void improve() override { steps_from(0); }
  void compute_residual() override { relax(nullptr, 0); }
  [[nodiscard]] std::string describe() const override { return polynomial_.name; }

 private:
  void steps_from(std::size_t first) {
    for (std::size_t k = first; k < polynomial_.weights.size(); ++k) {
      relax(inverse_.data(), polynomial_.weights[k] / polynomial_.weights.front());
      std::swap(this->x, this->r);
    }
  }

  void relax(const Scalar* inverse, double weight) const {
    const RichardsonRow<Scalar> epilogue{inverse,
                                         this->x.data(),
                                         this->b.data(),
                                         this->r.data(),
                                         static_cast<Real>(weight),
                                         static_cast<Real>(1 / unit_)};
    if constexpr (RowMatrix<Op>) {
      A_.multiply_rows("spargo::multigrid::richardson", this->x, epilogue);
    } else {
      A_.apply(this->x, this->r);
      finish_rows("spargo::multigrid::richardson", this->r, epilogue);
    }
  }

  Op A_;
  V diagonal_;
  V inverse_;
  Polynomial polynomial_;
  double given_bound_;
  double unit_ = 1;
};

/// b = row_scale * b, if the level has one.
template <class Scalar, class Device>
SPARGO_LAUNCHER void scale_rhs(const Level<Scalar, Device>& level) {
  const DoubleOf<Scalar>* scale = level.row_scale.data();
  Scalar* b = level.b.data();
  for_each(
      level.b.context(), "spargo::multigrid::scale_rhs", scale != nullptr ? level.b.local_size() : 0,
      KOKKOS_LAMBDA(int i) { b[i] = Scalar(scale[i] * DoubleOf<Scalar>(b[i])); });
}

/// Transfers by functions `(from, to)` that overwrite `to`.
template <class Scalar, class Device>
class FunctionTransfer final : public Transfer<Scalar, Device> {
 public:
  using Function = std::function<void(const Vector<Scalar, Device>&, const Vector<Scalar, Device>&)>;

  FunctionTransfer(Function prolongation, Function restriction)
      : prolongation_(std::move(prolongation)), restriction_(std::move(restriction)) {}

  void restrict_residual(const Level<Scalar, Device>& fine, const Level<Scalar, Device>& coarse) override {
    restriction_(fine.r, coarse.b);
    scale_rhs(coarse);
  }
  void add_correction(const Level<Scalar, Device>& coarse, const Level<Scalar, Device>& fine) override {
    prolongation_(coarse.x, fine.r);
    axpy(1, fine.r, fine.x);
  }

 private:
  Function prolongation_;
  Function restriction_;
};

}  // namespace spargo::detail
