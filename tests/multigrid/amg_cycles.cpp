#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/host_level.hpp>
#include <spargo/precond/chebyshev.hpp>
#include <support/allocations.hpp>
#include <support/host_matrix.hpp>

namespace multigrid_amg_cycles_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::Cycle;
using Matrix = spargo::CrsMatrix<double>;
using Vector = spargo::Vector<double>;
using Amg = spargo::Amg<Matrix>;

#ifdef KOKKOS_ENABLE_SERIAL
using HostSpace = Kokkos::Serial;
#else
using HostSpace = Kokkos::DefaultHostExecutionSpace;
#endif

test::HostMatrix<> poisson(double factor = 1) {
  test::HostMatrix<> A = test::laplacian_2d(64);
  A.scale(factor);
  return A;
}

int iterations(const test::HostMatrix<>& A, const Amg& amg) {
  const std::vector<double> b = test::random_vector(A.size());
  const Vector x(test::spread(A.size()));
  const auto result = spargo::Cg(test::on_device(A), amg).solve(test::on_device(b, x.layout()), x);
  CHECK(test::relative_residual(A, b, test::whole(x)) <= 1e-8);
  return result.iterations;
}

std::vector<double> answer(const Amg& amg, double factor = 1) {
  const Vector x(test::spread(64 * 64));
  amg.apply(test::on_device(test::random_vector(64 * 64), x.layout()), x);
  scale(factor, x, x);
  return test::whole(x);
}

/// The answer shrinks as the matrix grows, even beyond the range of float.
void check_update(Amg amg) {
  const std::vector<double> before = answer(amg);
  amg.update(test::on_device(poisson(0x1p200)));
  CHECK(test::relative_error(answer(amg, 0x1p200), before) < 1e-5);
}

TEST_CASE("W, F and K cycles need fewer iterations than the V-cycle on plain aggregates, and allocate nothing",
          "[ranks]") {
  const Matrix A = test::on_device(poisson());
  const Amg amg(A, {.damping = 0, .coarsest_rows = 8, .cycle = GENERATE(Cycle::w, Cycle::f, Cycle::k)});
  const Amg plain(A, {.damping = 0, .coarsest_rows = 8});
  CHECK(test::relative_error(answer(amg), answer(plain)) > 1e-3);
  CHECK(iterations(poisson(), amg) < iterations(poisson(), plain));

  const Vector b = test::on_device(test::random_vector(64 * 64), A.row_layout());
  const Vector x(A.row_layout());
  CHECK(test::allocations_during([&] { amg.apply(b, x); }) == 0);
  CHECK(test::whole(x) == answer(amg));
  check_update(amg);
}

TEST_CASE("Any preconditioner can smooth the levels of Amg", "[ranks]") {
  const Matrix A = test::on_device(poisson());
  const Amg chebyshev(A, {.smoother = [](const Matrix& level) { return spargo::Chebyshev(level, {.degree = 4}); }});
  CHECK(chebyshev.levels().front().smoother == "Chebyshev(4) on Jacobi");

  // A lambda has no update, so it is made anew.
  const Amg damped(A, {.smoother = [](const Matrix& level) {
                     return [jacobi = spargo::Jacobi<double>(level)](const Vector& r, const Vector& z) {
                       jacobi.apply(r, z);
                       scale(0.7, z, z);
                     };
                   }});
  CHECK(iterations(poisson(), damped) <= 30);
  CHECK(iterations(poisson(), chebyshev) < iterations(poisson(), Amg(A)));
  check_update(chebyshev);
  check_update(damped);
}

TEST_CASE("The small levels of Amg can run on the host", "[ranks]") {
  const Matrix A = test::on_device(poisson());
  const Amg amg(A, {.least_rows_per_rank = 100, .bottom = spargo::on_host<HostSpace>(), .bottom_rows = 1000});
  const std::vector<spargo::LevelInfo> levels = amg.levels();
  CHECK(levels.size() == 2);
  CHECK(levels.back().smoother == fmt::format("AMG on {}", HostSpace::name()));
  CHECK(std::abs(iterations(poisson(), amg) - iterations(poisson(), Amg(A))) <= 1);
  check_update(amg);
}

TEST_CASE("A factory says when it is for other index types") {
  using Wide = spargo::CrsMatrix<double, spargo::DefaultDevice, int, std::int64_t>;
  const spargo::PreconditionerFactory<double> factory(std::type_identity<Wide>(),
                                                      [](const Wide& /*A*/) { return spargo::Identity(); });
  CHECK(factory.make(Wide()).name() == "no preconditioner");
  CHECK_THROWS_WITH(factory.make(Matrix()), ContainsSubstring("other index types"));
}

}  // namespace multigrid_amg_cycles_tests
