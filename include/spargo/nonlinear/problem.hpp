#pragma once

#include <spargo/dense/vector.hpp>
#include <spargo/krylov/operator.hpp>
#include <type_traits>
#include <utility>

namespace spargo {
namespace detail {

template <class Problem>
struct ProblemVector {
  using type = Vector<double>;
};
template <class Problem>
requires requires { typename Problem::vector_type; }
struct ProblemVector<Problem> {
  using type = typename Problem::vector_type;
};

}  // namespace detail

/// The `vector_type` of a problem, or `Vector<double>` if it names none.
template <class Problem>
using VectorOf = typename detail::ProblemVector<std::remove_cvref_t<Problem>>::type;

/// The operator that its `jacobian` returns.
template <class Problem>
using JacobianOf = std::remove_cvref_t<decltype(std::declval<Problem&>().jacobian(std::declval<VectorOf<Problem>&>()))>;

/// Equations F(x) = 0. `residual(x, f)` overwrites f with F(x), and has a NaN or an infinity where F is undefined.
/// `jacobian(x)` returns F'(x) as a matrix or any other operator, which may be the last one with new values.
template <class Problem>
concept NonlinearProblem = requires(Problem& problem, const VectorOf<Problem>& x) {
  problem.residual(x, x);
  requires Operator<JacobianOf<Problem>>;
};

/// A problem in `Vector<double>`, made of two functions.
template <class Residual, class Jacobian>
struct Equations {
  Residual residual;
  Jacobian jacobian;
};

template <class Residual, class Jacobian>
Equations(Residual, Jacobian) -> Equations<Residual, Jacobian>;

}  // namespace spargo
