#include <catch2/catch_test_macros.hpp>
#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/precond/chebyshev.hpp>
#include <support/solving.hpp>

namespace multigrid_scalars_tests {

using namespace spargo;
using namespace test;

TEST_CASE("Multigrid works in single precision, with 64-bit indices", "[ranks]") {
  const HostMatrix<float> A = laplacian_2d<float>(50);
  const auto matrix = on_device<std::int64_t>(A, spread(2500), spread(2500));
  const std::vector<float> b = A * random_vector<float>(2500);
  const Vector<float> x(matrix.row_layout());
  const SolveResult result = Cg(matrix, Amg(matrix)).solve(on_device(b, x.layout()), x);
  CHECK(result.converged());
  CHECK(result.iterations <= 10);
  CHECK(relative_residual(A, b, whole(x)) <= 1.01e-4);
}

TEST_CASE("A small shift in single precision is not taken for a null space", "[ranks]") {
  HostMatrix<float> A = laplacian_1d<float>(100);
  A(0, 0) = A(99, 99) = 1;
  CHECK(summarize(on_device(A)).traits.has_zero_row_sums);
  for (int i = 0; i < 100; ++i) A(i, i) += 0x1p-18F;
  CHECK(!summarize(on_device(A)).traits.has_zero_row_sums);
}

TEST_CASE("Multigrid works on complex matrices", "[ranks]") {
  HostMatrix<Complex> A = laplacian_2d<Complex>(50);
  for (int i = 0; i < A.size(); ++i) A(i, i) += Complex(0, 0.05);
  CHECK(iterations_to_solve(
            A, [](const auto& M, const auto& b, const auto& x) { return Bicgstab(M, Amg(M)).solve(b, x); }) <= 15);
}

TEST_CASE("The cycle for a complex Hermitian matrix is Hermitian", "[ranks]") {
  HostMatrix<Complex> A = laplacian_2d<Complex>(24);
  for (int i = 1; i < A.size(); ++i) {
    if (A.rows[i].contains(i - 1)) A(i - 1, i) = conjugate(A(i, i - 1) = Complex(-0.9, 0.3 * random_number(1, i)));
  }
  const auto matrix = on_device(A);
  const auto u = on_device(random_vector<Complex>(A.size(), 2), matrix.row_layout());
  const auto v = on_device(random_vector<Complex>(A.size(), 3), matrix.row_layout());
  const auto check_hermitian = [&](const auto& M) {
    const Vector<Complex> Mu(u.layout());
    const Vector<Complex> Mv(u.layout());
    M.apply(u, Mu);
    M.apply(v, Mv);
    CHECK(magnitude(dot(u, Mv) - dot(Mu, v)) < 1e-6 * norm(u) * norm(Mv));
  };
  check_hermitian(Amg(matrix));
  check_hermitian(Amg(matrix, {.block_size = 2}));
  check_hermitian(Amg(matrix, {.semicoarsening = true}));
  check_hermitian(Chebyshev(matrix));
}

}  // namespace multigrid_scalars_tests
