#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/multigrid.hpp>
#include <support/host_matrix.hpp>

namespace multigrid_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::Cycle;
using Matrix = spargo::CrsMatrix<double>;
using Vector = spargo::Vector<double>;
using Values = std::vector<double>;
using test::HostMatrix;

/// Pairs of rows become one. That is a poor coarsening, so the cycles differ clearly. L(2n) becomes L(n).
HostMatrix<> pairs(int fine_rows) {
  HostMatrix<> P(fine_rows, fine_rows / 2);
  for (int i = 0; i < fine_rows; ++i) P(i, i / 2) = 1;
  return P;
}

Values plus(Values x, double factor, const Values& y) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += factor * y[i];
  return x;
}

double inner(const Values& x, const Values& y) { return std::inner_product(x.begin(), x.end(), y.begin(), 0.0); }

constexpr double damping = 0.3;

/// The textbook cycles on L(n) from the guess x, with Richardson's smoother, down to one row.
Values reference_cycle(Cycle cycle, const Values& b, Values x) {
  const int n = static_cast<int>(b.size());
  if (n == 1) return {damping * b[0]};
  const auto A = test::laplacian_1d(n);
  const auto coarse = test::laplacian_1d(n / 2);
  x = plus(x, damping, plus(b, -1, A * x));
  const Values r = plus(b, -1, A * x);
  Values rc(n / 2);
  for (int i = 0; i < n; ++i) rc[i / 2] += r[i];

  const Values zero(n / 2);
  Values e = reference_cycle(cycle, rc, zero);
  if (n > 2 && cycle == Cycle::k) {  // two steps of flexible CG
    const Values p = e;
    e = plus(zero, inner(p, rc) / inner(p, coarse * p), p);
    const Values left = plus(rc, -1, coarse * e);
    const Values z = reference_cycle(cycle, left, zero);
    const Values q = plus(z, -inner(z, coarse * p) / inner(p, coarse * p), p);
    e = plus(e, inner(q, left) / inner(q, coarse * q), q);
  } else if (n > 2 && cycle != Cycle::v) {
    e = reference_cycle(cycle == Cycle::f ? Cycle::v : cycle, rc, e);
  }
  x = plus(x, 1, pairs(n) * e);
  return plus(x, damping, plus(b, -1, A * x));
}

void richardson(const Vector& r, const Vector& z) { scale(damping, r, z); }

template <class Preconditioner>
Values answer(const Preconditioner& M, int n) {
  const Vector x(test::spread(n));
  M.apply(test::on_device(test::random_vector(n), test::spread(n)), x);
  return test::whole(x);
}

spargo::MatrixFree<double> without_matrix(const Matrix& A) {
  return {A.row_layout(), [A](const Vector& x, const Vector& y) { A.apply(x, y); }};
}

Vector constant(int n, double value) { return test::on_device(Values(n, value), test::spread(n)); }

TEST_CASE("Every cycle agrees with its textbook form, in both precisions", "[ranks]") {
  const Cycle cycle = GENERATE(Cycle::v, Cycle::w, Cycle::f, Cycle::k);
  const auto build = [&](auto multigrid) {
    for (int n = 32; n >= 1; n /= 2) {
      multigrid.add_level(test::on_device(test::laplacian_1d(n)), richardson);
      if (n > 1) multigrid.add_transfer(test::on_device(pairs(n)));
    }
    return multigrid;
  };
  const Values expected = reference_cycle(cycle, test::random_vector(32), Values(32));
  CHECK(test::relative_error(answer(build(spargo::Multigrid<double>(cycle)), 32), expected) < 1e-11);
  CHECK(test::relative_error(answer(build(spargo::Multigrid<double, float>(cycle)), 32), expected) < 1e-4);
}

TEST_CASE("Stored, matrix-free and composed Chebyshev levels are one method", "[ranks]") {
  enum Kind { composed, from_diagonal, matrix_free, stored };
  const Cycle cycle = GENERATE(Cycle::v, Cycle::w, Cycle::k);
  const auto build = [&](Kind kind) {
    spargo::Multigrid<double> multigrid(cycle);
    for (int n = 64; n >= 8; n /= 2) {
      const Matrix A = test::on_device(test::laplacian_1d(n));
      const spargo::ChebyshevOptions options{.degree = 3, .largest_eigenvalue = 1};
      Values l1(n, 4);
      l1.front() = l1.back() = 3;
      const Vector diagonal = test::on_device(l1, A.row_layout());
      for (double& entry : l1) entry = 1 / entry;
      const auto jacobi = spargo::Jacobi<double>::from_inverse(test::on_device(l1, A.row_layout()));
      if (kind == composed) multigrid.add_level(A, spargo::Chebyshev(without_matrix(A), jacobi, options));
      if (kind == from_diagonal) multigrid.add_level(A, diagonal, options);
      if (kind == matrix_free) multigrid.add_level(without_matrix(A), diagonal, options);
      if (kind == stored) multigrid.add_level(A, 3);
      if (n == 8) break;

      const Matrix P = test::on_device(pairs(n));
      if (kind == composed) {
        multigrid.add_transfer(P);
      } else {
        multigrid.add_transfer([P](const Vector& from, const Vector& to) { P.apply(from, to); },
                               [R = transpose(P)](const Vector& from, const Vector& to) { R.apply(from, to); });
      }
    }
    return answer(multigrid, 64);
  };
  const Values expected = build(composed);
  for (const Kind kind : {from_diagonal, matrix_free, stored})
    CHECK(test::relative_error(build(kind), expected) < 1e-10);
}

TEST_CASE("A hierarchy with a solver at the bottom follows new values", "[ranks]") {
  const Matrix A = test::on_device(test::laplacian_1d(40));
  const Matrix coarse = test::on_device(test::laplacian_1d(20));
  const Vector diagonal = constant(40, 2);
  spargo::Multigrid<double> multigrid(Cycle::k);
  multigrid.add_level(A, diagonal);
  multigrid.add_transfer(test::on_device(pairs(40)));
  multigrid.add_level(coarse, spargo::Cg(coarse, {.rtol = 1e-14}));
  CHECK(multigrid.levels().back().smoother == "CG with no preconditioner");
  const Values before = answer(multigrid, 40);

  spargo::Cg cg(A, multigrid);
  const Values b = test::random_vector(40);
  const Vector x(A.row_layout());
  CHECK(cg.solve(test::on_device(b, A.row_layout()), x).iterations <= 12);
  CHECK(test::relative_residual(test::laplacian_1d(40), b, test::whole(x)) <= 1e-8);

  HostMatrix<> stiffer = test::laplacian_1d(40);
  stiffer.scale(1000);
  multigrid.on_update([&] {
    const Vector values(coarse.values().size(), coarse.values());
    scale(1000, values, values);
    fill(diagonal, 2000);
  });
  cg.update(test::on_device(stiffer));
  CHECK(test::relative_error(plus(Values(40), 1000, answer(multigrid, 40)), before) < 1e-7);
}

TEST_CASE("A hierarchy refuses parts that do not fit", "[ranks]") {
  const Matrix A = test::on_device(test::laplacian_1d(8));
  const Matrix P = test::on_device(pairs(8));
  spargo::Multigrid<double> multigrid;
  CHECK_THROWS_WITH(answer(multigrid, 8), ContainsSubstring("a level is missing"));
  CHECK_THROWS_WITH(multigrid.add_transfer(P), ContainsSubstring("a level is missing"));
  CHECK_THROWS_WITH(multigrid.add_level(A, constant(8, 0)), ContainsSubstring("global row 0"));
  CHECK_THROWS_WITH(multigrid.add_level(A, constant(7, 2)), ContainsSubstring("the diagonal"));
  CHECK_THROWS_WITH(multigrid.add_level(A, 0), ContainsSubstring("degree"));
  CHECK_THROWS_WITH(multigrid.add_level(P), ContainsSubstring("square"));
  multigrid.add_level(A);
  CHECK_THROWS_WITH(multigrid.add_level(A), ContainsSubstring("add a transfer"));
  CHECK_THROWS_WITH(multigrid.add_transfer(test::on_device(pairs(6))), ContainsSubstring("the prolongation"));
  multigrid.add_transfer(P);
  CHECK_THROWS_WITH(answer(multigrid, 8), ContainsSubstring("a level is missing"));
  CHECK_THROWS_WITH(multigrid.add_level(A), ContainsSubstring("below the transfer"));
  multigrid.add_level(test::on_device(test::laplacian_1d(4)));
  CHECK_THROWS_WITH(answer(multigrid, 9), ContainsSubstring("right-hand side"));
}

}  // namespace multigrid_tests
