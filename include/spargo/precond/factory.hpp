#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <spargo/krylov/operator.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <string>
#include <type_traits>
#include <utility>

namespace spargo {
namespace detail {

/// A preconditioner that a user's function made, without its type.
template <class Matrix>
class MadePreconditioner {
 public:
  using vector_type = typename Matrix::vector_type;

  template <class Make>
  MadePreconditioner(const Make& make, const Matrix& A) {
    const auto made = std::make_shared<std::optional<std::invoke_result_t<const Make&, const Matrix&>>>(make(A));
    name_ = name_of(**made);
    apply_ = [made](const vector_type& r, const vector_type& z) { precondition(**made, r, z); };
    update_ = [made, make](const Matrix& changed) { renew(*made, make, changed); };
  }

  void apply(const vector_type& r, const vector_type& z) const { apply_(r, z); }
  void update(const Matrix& A) const { update_(A); }
  [[nodiscard]] std::string name() const { return name_; }

 private:
  template <class M, class Make>
  static void renew(std::optional<M>& made, const Make& make, const Matrix& A) {
    if constexpr (requires { made->update(A); }) {
      made->update(A);
    } else {
      made.emplace(make(A));
    }
  }

  std::string name_;
  std::function<void(const vector_type&, const vector_type&)> apply_;
  std::function<void(const Matrix&)> update_;
};

}  // namespace detail

/// A function that makes a preconditioner from a `Matrix`.
template <class Make, class Matrix>
concept PreconditionerMaker =
    std::invocable<const Make&, const Matrix&> && PreconditionerFor < std::invoke_result_t<const Make&, const Matrix&>,
typename Matrix::vector_type > ;

/// Holds a function from a matrix to any preconditioner, or nothing. A preconditioner without `update` is made anew
/// when the values change.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
class PreconditionerFactory {
 public:
  PreconditionerFactory() = default;

  /// For matrices with the default index types.
  template <PreconditionerMaker<CrsMatrix<Scalar, Device>> Make>
  PreconditionerFactory(Make make)  // NOLINT(google-explicit-constructor)
      : PreconditionerFactory(std::type_identity<CrsMatrix<Scalar, Device>>(), std::move(make)) {}

  /// For matrices of the type `Matrix`.
  template <CrsMatrixType Matrix, PreconditionerMaker<Matrix> Make>
  PreconditionerFactory(std::type_identity<Matrix> /*type*/, Make make)
      : make_(Function<Matrix>([make](const Matrix& A) { return detail::MadePreconditioner<Matrix>(make, A); })) {}

  explicit operator bool() const { return make_.has_value(); }

  template <CrsMatrixType Matrix>
  [[nodiscard]] detail::MadePreconditioner<Matrix> make(const Matrix& A) const {
    const auto* function = std::any_cast<Function<Matrix>>(&make_);
    if (function == nullptr)
      fail("the preconditioner factory is for other index types; give it as {{std::type_identity<Matrix>(), make}}");
    return (*function)(A);
  }

 private:
  template <class Matrix>
  using Function = std::function<detail::MadePreconditioner<Matrix>(const Matrix&)>;

  std::any make_;
};

}  // namespace spargo
