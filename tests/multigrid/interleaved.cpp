#include <catch2/catch_test_macros.hpp>
#include <spargo/gallery/gallery.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/multi_solver.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/multigrid/near_null_space.hpp>
#include <string>
#include <support/columns.hpp>

namespace multigrid_interleaved_tests {

using InterleavedAmg = spargo::Amg<spargo::CrsMatrix<double>>;

/// The cycle on single columns is the reference. `smoother` shows that the case has the kind of level it is meant for.
void check_interleaved_cycle(const InterleavedAmg& amg, const spargo::Layout& layout, const std::string& smoother) {
  const std::string levels = to_string(amg.describe());
  INFO(levels);
  CHECK(test::world().any(levels.find(smoother) != std::string::npos));
  const auto B = test::on_device(test::random_columns(static_cast<int>(layout.size()), 8), layout);
  const spargo::MultiVector<double> X(layout, 8);
  const spargo::Vector<double> b(layout.scaled(8));
  const spargo::Vector<double> x(layout.scaled(8));
  const spargo::Vector<double> expected(layout);
  spargo::interleave<8>(B, b);
  amg.interleaved<8>().apply(b, x);
  spargo::deinterleave<8>(x, X);
  for (int j = 0; j < 8; ++j) {
    amg.apply(B[j], expected);
    CHECK(test::relative_error(test::whole(X[j]), test::whole(expected)) < 1e-4);
  }
}

TEST_CASE("a cycle on interleaved columns is the cycle on each", "[amg][multi_solver][ranks]") {
  // A GPU keeps only levels with many rows on a rank in slices.
  const int size = !spargo::is_gpu<spargo::DefaultDevice> ? 1 : test::world().is_serial() ? 3 : 5;
  SECTION("with polynomial smoothers") {
    const auto A = spargo::gallery::poisson(14 * size, test::world()).A;
    check_interleaved_cycle(InterleavedAmg(A), A.row_layout(), "16-bit slices");
    check_interleaved_cycle(InterleavedAmg(A, {.cycle = spargo::Cycle::w}), A.row_layout(), "level 2");
  }
  SECTION("with the user's smoother") {
    const auto A = spargo::gallery::poisson(10, test::world()).A;
    const auto jacobi = [](const spargo::CrsMatrix<double>& level) { return spargo::Jacobi(level); };
    check_interleaved_cycle(InterleavedAmg(A, {.smoother = jacobi}), A.row_layout(), "Jacobi");
  }
  SECTION("with blocks") {
    const auto solid = spargo::gallery::elasticity(9 * size, test::world());
    const InterleavedAmg amg(solid.A,
                             {.block_size = 3, .near_null_space = spargo::rigid_body_modes(solid.coordinates)});
    check_interleaved_cycle(amg, solid.A.row_layout(), "3 by 3 blocks, 16-bit slices");
  }
  SECTION("with lines") {
    const auto A = spargo::gallery::icesheet(16 * size, test::world()).A;
    check_interleaved_cycle(InterleavedAmg(A), A.row_layout(), "line");
  }
}

TEST_CASE("eight columns share the cycles of a solve, also after an update", "[amg][multi_solver][ranks]") {
  auto A = test::laplacian_2d(40);
  const auto matrix = test::on_device(A);
  auto solver = spargo::multi_solver<spargo::Cg>(matrix, InterleavedAmg(matrix));
  const auto B = test::random_columns(A.size(), 8);
  const int iterations = test::check_columns(A, B, solver);
  CHECK(iterations <= 13);
  for (int i = 0; i < A.size(); ++i) A(i, i) += 0.01 * (i % 5);
  A.scale(1000);
  solver.update(test::on_device(A));
  CHECK(test::check_columns(A, B, solver) <= iterations);
}

}  // namespace multigrid_interleaved_tests
