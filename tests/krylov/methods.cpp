#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <future>
#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/krylov/pipelined_cg.hpp>
#include <spargo/krylov/pipelined_fcg.hpp>
#include <spargo/precond/chebyshev.hpp>
#include <spargo/precond/jacobi.hpp>
#include <spargo/sparse/sliced_matrix.hpp>
#include <support/solving.hpp>

namespace krylov_methods_tests {

using namespace spargo;
using namespace test;
using Catch::Matchers::ContainsSubstring;

const auto cg = [](const auto& A, const auto& b, const auto& x) { return Cg(A).solve(b, x); };
const auto gmres = [](const auto& A, const auto& b, const auto& x) { return Gmres(A).solve(b, x); };
const auto bicgstab = [](const auto& A, const auto& b, const auto& x) { return Bicgstab(A).solve(b, x); };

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

TEST_CASE("An update reaches a nested solver, through the outer one or through a copy", "[ranks]") {
  HostMatrix<> host = laplacian_2d(16);
  const auto A = on_device(host);
  host.scale(1024);
  const auto larger = on_device(host);
  const Vector<double> b = on_device(random_vector(256), A.row_layout());
  Cg inner(A, Jacobi(A), {.rtol = 0.1});
  Fgmres outer(A, inner);
  const auto solution = [&](double factor) {
    const Vector<double> x(b.layout());
    const int iterations = outer.solve(b, x).iterations;
    scale(factor, x, x);
    return std::pair(iterations, whole(x));
  };
  const auto inner_length = [&] {
    const Vector<double> z(b.layout());
    outer.preconditioner().apply(b, z);
    return norm(z);
  };
  const auto first = solution(1);
  const double length = inner_length();
  CHECK(first.first <= 9);
  outer.update(larger);
  CHECK(solution(1024) == first);
  CHECK(inner_length() == length / 1024);
  inner.update(A);
  CHECK(inner_length() == length);
  CHECK(to_string(outer.describe()) ==
        "flexible GMRES, rtol 1e-08, at most 10000 iterations\n  CG, rtol 0.1, at most 10000 iterations\n    Jacobi\n");
}

TEST_CASE("Pipelined solvers nest, and kept directions make up for a varying preconditioner", "[ranks]") {
  using V = Vector<double>;
  const auto iterations_with = [](int directions) {
    return iterations_to_solve(laplacian_1d(60), [&](const CrsMatrix<double>& A, const V& b, const V& x) {
      return PipelinedFcg(A, PipelinedCg(A, {.max_iterations = 2}), {.directions = directions}).solve(b, x);
    });
  };
  CHECK(iterations_with(60) < iterations_with(1));
}

TEST_CASE("Two solvers run at once on two instances") {
  const Kokkos::DefaultExecutionSpace space;
  const auto instances = space.concurrency() > 1 ? Kokkos::Experimental::partition_space(space, std::vector{1, 1})
                                                 : std::vector{space, space};
  const auto A = on_device(laplacian_2d(40), 1600, 1600);
  const Vector<double> b = on_device(random_vector(1600), 1600);
  const auto solve_on = [&](int k) {
    const Context<> context(instances[k]);
    const Vector<double> x(1600, context);
    return Cg(A.on(context)).solve(b, x).converged() ? to_host(x) : std::vector<double>();
  };
  const std::vector<double> alone = solve_on(0);
  CHECK(relative_residual(laplacian_2d(40), random_vector(1600), alone) <= 1.01e-8);
  auto other = std::async(std::launch::async, solve_on, 1);
  CHECK(solve_on(0) == alone);
  CHECK(other.get() == alone);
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

}  // namespace krylov_methods_tests
