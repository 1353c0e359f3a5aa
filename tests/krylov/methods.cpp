#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <numeric>
#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/precond/chebyshev.hpp>
#include <spargo/precond/jacobi.hpp>
#include <spargo/sparse/sliced_matrix.hpp>
#include <support/solving.hpp>

using namespace spargo;
using namespace test;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinRel;

namespace {

const auto cg = [](const auto& A, const auto& b, const auto& x) { return Cg(A).solve(b, x); };
const auto gmres = [](const auto& A, const auto& b, const auto& x) { return Gmres(A).solve(b, x); };
const auto bicgstab = [](const auto& A, const auto& b, const auto& x) { return Bicgstab(A).solve(b, x); };

/// The relative residuals of the first steps of CG, or of the method that minimises them, on the host.
std::vector<double> reference_history(const HostMatrix<>& A, std::vector<double> r, bool minimises, int steps) {
  const auto product = [](const std::vector<double>& x, const std::vector<double>& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  const auto subtract = [](std::vector<double>& y, double a, const std::vector<double>& x) {
    for (std::size_t i = 0; i < y.size(); ++i) y[i] -= a * x[i];
  };
  const double first = product(r, r);
  std::vector<std::pair<std::vector<double>, std::vector<double>>> directions;  // the test vector and A p
  std::vector<double> history;
  while (std::ssize(history) < steps) {
    std::vector<double> p = r;
    std::vector<double> q = A * p;
    for (const auto& [against, image] : directions) {
      const double overlap = product(against, q) / product(against, image);
      subtract(p, overlap, against);
      subtract(q, overlap, image);
    }
    const auto& [against, image] = directions.emplace_back(minimises ? q : p, q);
    subtract(r, product(against, r) / product(against, image), image);
    history.push_back(std::sqrt(product(r, r) / first));
  }
  return history;
}

}  // namespace

TEST_CASE("CG and GMRES follow the residuals of plain references", "[ranks]") {
  const std::vector<double> b = random_vector(144);
  for (const bool minimises : {false, true}) {
    const HostMatrix<> A = convection_2d(12, minimises ? 3 : 0);
    std::vector<double> history;
    const KrylovOptions options{.max_iterations = 15,
                                .monitor = [&](int, double residual) { history.push_back(residual); }};
    const auto [result, x] = solved(A, b, [&](const auto& matrix, const auto& rhs, const auto& guess) {
      return minimises ? Gmres(matrix, options).solve(rhs, guess) : Cg(matrix, options).solve(rhs, guess);
    });
    CHECK(result.reason == Reason::iteration_limit);
    CHECK(relative_error(history, reference_history(A, b, minimises, 15)) < 1e-10);
    CHECK_THAT(result.relative_residual, WithinRel(relative_residual(A, b, x), 1e-10));
  }
}

TEST_CASE("Nonsymmetric systems are solved, also across restarts", "[ranks]") {
  const HostMatrix<> A = convection_2d(16, 2);
  const int whole_basis = iterations_to_solve(
      A, [](const auto& M, const auto& b, const auto& x) { return Gmres(M, {.restart = 300}).solve(b, x); });
  const int restarted = iterations_to_solve(
      A, [](const auto& M, const auto& b, const auto& x) { return Gmres(M, {.restart = 9}).solve(b, x); });
  CHECK(whole_basis < restarted);
  CHECK(iterations_to_solve(A, bicgstab) < whole_basis);
}

TEST_CASE("Complex systems of order 3 take three steps", "[ranks]") {
  HostMatrix<Complex> general(3);
  HostMatrix<Complex> hermitian(3);
  for (int k = 0; k < 9; ++k) general(k / 3, k % 3) = random_number<Complex>(5, k);
  for (int k = 0; k < 9; ++k)
    hermitian(k / 3, k % 3) = general(k / 3, k % 3) + conjugate(general(k % 3, k / 3)) + (k % 4 == 0 ? 6.0 : 0.0);
  CHECK(iterations_to_solve(general, gmres) == 3);
  CHECK(iterations_to_solve(general, bicgstab) == 3);
  CHECK(iterations_to_solve(hermitian, cg) == 3);
}

TEST_CASE("CG takes either sign and names what it cannot take", "[ranks]") {
  HostMatrix<> A = laplacian_2d(12);
  const int positive = iterations_to_solve(A, cg);
  A.scale(-1);
  CHECK(iterations_to_solve(A, cg) == positive);

  for (int i = 0; i < A.size(); ++i) A(i, i) += 1.5;
  const SolveResult indefinite = solved(A, random_vector(144), cg).result;
  CHECK(indefinite.reason == Reason::indefinite_matrix);
  CHECK(indefinite.iterations < 20);
  CHECK_THAT(indefinite.message(), ContainsSubstring("GMRES"));

  const SolveResult skew = solved(convection_2d(12, 30), random_vector(144), cg).result;
  CHECK(skew.reason == Reason::not_symmetric);
  CHECK(skew.relative_residual <= 1);
}

TEST_CASE("Operators and preconditioners can be lambdas, other storage or solvers", "[ranks]") {
  using V = Vector<double>;
  const HostMatrix<> A = laplacian_2d(16);
  const int stored = iterations_to_solve(A, cg);
  CHECK(stored == iterations_to_solve(A, [](const auto& M, const V& b, const V& x) {
          const MatrixFree<double> op(M.row_layout(), [&](const V& in, const V& out) { M.apply(in, out); });
          return Cg(op, [](const V& r, const V& z) { scale(0.25, r, z); }).solve(b, x);
        }));
  CHECK(stored ==
        iterations_to_solve(A, [](const auto& M, const V& b, const V& x) { return Cg(SlicedMatrix(M)).solve(b, x); }));
  CHECK(iterations_to_solve(A, [](const auto& M, const V& b, const V& x) {
          return Fgmres(M, Cg(M, {.rtol = 0.01})).solve(b, x);
        }) <= 5);
}

TEST_CASE("Sliced storage has the same stopping rule as the matrix that it copies", "[ranks]") {
  HostMatrix<> A = laplacian_1d(20);
  std::vector<double> b(20);
  for (const int i : {0, 19}) A(i, i) += b[i] = 1e30;
  const auto [result, x] = solved(A, b, [](const auto& M, const auto& rhs, const auto& guess) {
    return Cg(SlicedMatrix(M), Jacobi(M)).solve(rhs, guess);
  });
  CHECK(result.converged());
  CHECK(relative_error(x, std::vector<double>(20, 1)) < 1e-6);
}

TEST_CASE("An update that cannot reach the preconditioner is refused", "[ranks]") {
  const auto A = on_device(laplacian_1d(20));
  const SlicedMatrix sliced(A);
  CHECK_THROWS_WITH(Cg(sliced, Jacobi(A)).update(sliced), ContainsSubstring("Jacobi cannot be updated"));
}

TEST_CASE("An operator that throws on one rank fails the solve on all", "[ranks]") {
  using V = Vector<double>;
  const auto A = on_device(laplacian_1d(40));
  int calls = 0;
  const MatrixFree<double> op(A.row_layout(), [&](const V& in, const V& out) {
    if (++calls == 3 && world().rank() == world().size() - 1) fail("the model blew up");
    A.apply(in, out);
  });
  const V b = on_device(random_vector(40), A.row_layout());
  CHECK_THROWS_WITH(Cg(op).solve(b, V(b.layout())), ContainsSubstring("the model blew up"));
  CHECK(Cg(op).solve(b, V(b.layout())).converged());
}

TEST_CASE("Jacobi undoes a diagonal scaling and names a zero diagonal", "[ranks]") {
  HostMatrix<> A(30);
  for (int i = 0; i < 30; ++i) A(i, i) = 1 + i * i;
  CHECK(iterations_to_solve(
            A, [](const auto& M, const auto& b, const auto& x) { return Cg(M, Jacobi(M)).solve(b, x); }) == 1);
  A.rows[23] = {{22, 1.0}};
  CHECK_THROWS_WITH(Jacobi(on_device(A)), ContainsSubstring("global row 23"));
}

TEST_CASE("Chebyshev is the polynomial of the fourth kind", "[ranks]") {
  // On a diagonal matrix the error of row i is W_3(1 - 2 t) / 7 at t = a_ii / bound, with W_3 = 8x^3 + 4x^2 - 4x - 1.
  HostMatrix<> diagonal(20);
  std::vector<double> expected;
  for (int i = 0; i < 20; ++i) {
    diagonal(i, i) = i + 1;
    const double x = 1 - (i + 1) / 10.0;
    expected.push_back((1 - (((8 * x + 4) * x - 4) * x - 1) / 7) / (i + 1));
  }
  const auto D = on_device(diagonal);
  const Vector<double> z(D.row_layout());
  Chebyshev(D, Identity(), {.degree = 3, .largest_eigenvalue = 20})
      .apply(on_device(std::vector<double>(20, 1), z.layout()), z);
  CHECK(relative_error(whole(z), expected) < 1e-13);

  const HostMatrix<> A = laplacian_2d(24);
  CHECK(2 * iterations_to_solve(A, [](const auto& M, const auto& b,
                                      const auto& x) { return Cg(M, Chebyshev(M, {.degree = 4})).solve(b, x); }) <
        iterations_to_solve(A, cg));
}
