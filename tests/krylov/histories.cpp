#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <spargo/krylov/arnoldi.hpp>
#include <spargo/precond/jacobi.hpp>
#include <support/allocations.hpp>
#include <support/awkward.hpp>
#include <support/conduct.hpp>
#include <support/solving.hpp>
#include <utility>
#include <vector>

#include "every_method.hpp"

namespace krylov_histories_tests {

using namespace spargo;
using namespace test;

/// The methods as they are defined, on the host, with Jacobi as the preconditioner.
template <class Scalar>
struct PlainMethods {
  using Column = std::vector<Scalar>;
  const HostMatrix<Scalar>& A;

  static Scalar product(const Column& x, const Column& y) {
    Scalar sum = 0;
    for (std::size_t i = 0; i < x.size(); ++i) sum += conjugate(x[i]) * y[i];
    return sum;
  }
  static double length(const Column& x) { return std::sqrt(magnitude(product(x, x))); }
  static Column minus(Column y, Scalar a, const Column& x) {
    for (std::size_t i = 0; i < y.size(); ++i) y[i] -= a * x[i];
    return y;
  }
  [[nodiscard]] Column jacobi(Column r) const {
    for (int i = 0; i < A.size(); ++i) r[i] /= A.rows[i].at(i);
    return r;
  }

  /// Makes the residual orthogonal to a test vector for each direction so far: p for CG, A p or M A p for the others.
  [[nodiscard]] std::vector<double> projection(Family family, Column r, int steps) const {
    std::vector<std::pair<Column, Column>> earlier;  // the test vector and A p
    std::vector<double> norms;
    while (std::ssize(norms) < steps) {
      Column p = jacobi(r);
      Column q = A * p;
      for (const auto& [against, image] : earlier) {
        const Scalar overlap = product(against, q) / product(against, image);
        p = minus(p, overlap, against);
        q = minus(q, overlap, image);
      }
      const Column against = family == Family::cg ? p : family == Family::gmres ? q : jacobi(q);
      earlier.emplace_back(against, q);
      r = minus(r, product(against, r) / product(against, q), q);
      norms.push_back(length(r));
    }
    return norms;
  }

  [[nodiscard]] std::vector<double> bicgstab(const Column& b, int steps) const {
    Column r = b;
    Column p = b;
    std::vector<double> norms;
    while (std::ssize(norms) < steps) {
      const Column v = A * jacobi(p);
      const Column s = minus(r, product(b, r) / product(b, v), v);
      const Column t = A * jacobi(s);
      const Scalar omega = product(t, s) / product(t, t);
      r = minus(s, omega, t);
      p = minus(r, -product(b, r) / product(b, v) / omega, minus(p, omega, v));
      norms.push_back(length(r));
    }
    return norms;
  }

  [[nodiscard]] std::vector<double> richardson(Column r, double damping, int steps) const {
    std::vector<double> norms;
    while (std::ssize(norms) < steps) norms.push_back(length(r = minus(r, damping, A * jacobi(r))));
    return norms;
  }

  [[nodiscard]] std::vector<double> history(Family family, const Column& b, double damping, int steps) const {
    std::vector<double> norms = family == Family::richardson ? richardson(b, damping, steps)
                                : family == Family::bicgstab ? bicgstab(b, steps)
                                                             : projection(family, b, steps);
    for (double& norm : norms) norm /= length(b);
    return norms;
  }
};

/// A definite matrix on a 12 by 12 grid with an uneven diagonal, whose couplings are complex if they can be.
template <class Scalar>
HostMatrix<Scalar> uneven_grid(bool is_hermitian) {
  HostMatrix<Scalar> A = laplacian_2d<Scalar>(12);
  for (int i = 0; i < A.size(); ++i) {
    A(i, i) += 1 + random_number(2, i);
    if (i % 12 == 0) continue;
    A(i, i - 1) = phase(random_number<Scalar>(3, i));
    A(i - 1, i) = (is_hermitian ? 1 : 0.4) * conjugate(A(i, i - 1));
  }
  return A;
}

template <class Scalar>
Solution<Scalar> solved_with_jacobi(const KrylovMethod<Scalar>& method, const HostMatrix<Scalar>& A,
                                    const std::vector<Scalar>& b, const KrylovOptions& options) {
  using V = Vector<Scalar>;
  return solved(A, b, [&](const CrsMatrix<Scalar>& matrix, const V& rhs, const V& x) {
    const Jacobi jacobi(matrix);
    return method.make(
        matrix, [&](const V& r, const V& z) { jacobi.apply(r, z); }, options)(rhs, x);
  });
}

TEMPLATE_TEST_CASE("Every method follows the residuals of its definition", "[ranks]", double, Complex) {
  const std::vector<TestType> b = random_vector<TestType>(144);
  for (const KrylovMethod<TestType>& method : every_method<TestType>()) {
    INFO(method.name);
    const auto A = uneven_grid<TestType>(method.needs_symmetry());
    const int steps = method.family == Family::bicgstab ? 10 : 24;  // enough to pass a replacement of the residual
    const std::vector<double> expected = PlainMethods<TestType>{A}.history(method.family, b, 0.9, steps);
    std::vector<double> ratios;
    const auto monitor = [&](int step, double residual) { ratios.push_back(residual / expected.at(step - 1)); };
    const auto [result, x] =
        solved_with_jacobi(method, A, b, {.rtol = 0, .max_iterations = steps, .monitor = monitor, .damping = 0.9});
    CHECK(result.reason == Reason::iteration_limit);
    CHECK(relative_error(ratios, std::vector<double>(steps, 1)) < 1e-7);
    CHECK(std::abs(relative_residual(A, b, x) - expected.back()) < 1e-14);
    CHECK((expected[steps - 3] < 1e-4 || method.family == Family::richardson));
  }
}

TEMPLATE_TEST_CASE("Steps that are enqueued past convergence change nothing", "[ranks]", double, Complex) {
  const std::vector<TestType> b = random_vector<TestType>(144);
  for (const KrylovMethod<TestType>& method : every_method<TestType>()) {
    INFO(method.name);
    const auto A = uneven_grid<TestType>(method.needs_symmetry());
    const auto watched = solved_with_jacobi(method, A, b, {.check_interval = 1});
    CHECK(watched.result.converged());
    for (const KrylovOptions& options : {KrylovOptions{}, KrylovOptions{.check_interval = 57}}) {
      const auto [result, x] = solved_with_jacobi(method, A, b, options);
      CHECK(result.iterations == watched.result.iterations);
      CHECK(x == watched.x);
    }
    CHECK(solved_with_jacobi(method, A, b, {.max_iterations = 3, .check_interval = 57}).result.iterations == 3);
  }
}

TEST_CASE("A repeated solve allocates nothing and gives the same bits", "[ranks]") {
  const auto A = on_device(uneven_grid<double>(true));
  const Vector<double> b = on_device(random_vector(144), A.row_layout());
  const Vector<double> x(A.row_layout());
  for (const KrylovMethod<double>& method : every_method<double>()) {
    INFO(method.name);
    const auto solve = method.make(A, [](const auto& r, const auto& z) { scale(0.2, r, z); }, {});
    fill(x, 0);
    CHECK(solve(b, x).converged());
    const std::vector<double> first = whole(x);
    fill(x, 0);
    CHECK(allocations_during([&] { CHECK(solve(b, x).converged()); }) == 0);
    CHECK(whole(x) == first);
  }
}

TEST_CASE("Every method keeps to the instance of its matrix, wherever the vectors were made") {
  const Context<> context = context_on_new_instance();
  for (const HostMatrix<>& host : {uneven_grid<double>(true), floating(laplacian_2d(12))}) {
    const auto A = on_device(host, 144, 144).on(context);
    const Vector<double> b = on_device(host * random_vector(144), 144);
    const Vector<double> x(144);
    for (const KrylovMethod<double>& method : every_method<double>()) {
      INFO(method.name);
      const auto solve = method.make(A, Jacobi(A), {.rtol = 1e-5, .damping = 0.9});
      check_conduct(context, [&] {
        fill(context, x.values(), 0.5);
        CHECK(solve(b, x).converged());
      });
    }
  }
}

TEST_CASE("A Krylov basis of 500 vectors stays orthogonal", "[ranks]") {
  // The eigenvalues span ten decades, and a single Gram-Schmidt loses all orthogonality within a hundred steps.
  constexpr int n = 700;
  HostMatrix<> host(n);
  for (int i = 0; i < n; ++i) host(i, i) = std::pow(1e-10, 1.0 * i / n);
  const auto A = on_device(host);
  const MultiVector<double> basis(A.row_layout(), 502);
  fill(basis[0], 1 / std::sqrt(n));
  detail::Arnoldi arnoldi(basis[0], 1.0);
  for (int k = 0; k + 1 < basis.count(); ++k) {
    A.apply(basis[k], basis[k + 1]);
    std::vector<double> overlaps = arnoldi.local_overlaps(basis[k + 1]);
    world().sum_each(std::span(overlaps));
    arnoldi.extend(basis[k + 1], overlaps);
  }
  std::vector<std::vector<double>> columns;
  for (const Vector<double>& column : basis.first(501)) columns.push_back(whole(column));
  double worst = 0;
  for (int k = 0; k <= 500; k += 20) {
    for (int j = 0; j <= k; ++j)
      worst = std::hypot(worst, PlainMethods<double>::product(columns[j], columns[k]) - (j == k ? 1 : 0));
  }
  CHECK(worst < 1e-13);
}

}  // namespace krylov_histories_tests
