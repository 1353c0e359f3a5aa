#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/multigrid/geometric.hpp>
#include <support/grid_laplacian.hpp>
#include <support/host_matrix.hpp>

namespace multigrid_geometric_tests {

using Grid = spargo::StructuredGrid<>;
using Matrix = spargo::CrsMatrix<double>;
using Vector = spargo::Vector<double>;
using Points = std::vector<int>;

/// A linear function of the position plus `noise` times a random one, the same on any number of ranks.
Vector sample(const Grid& grid, double noise) {
  const Vector x(grid.layout(), grid.context());
  const spargo::GridView<double> view = grid.view(x);
  const spargo::GridMap map = grid.map();
  for_each_point(
      grid, "sample", KOKKOS_LAMBDA(int i, int j, int k) {
        for (int unknown = 0; unknown < map.unknowns; ++unknown) {
          view(i, j, k, unknown) = 1 + 7 * unknown + map.position(0, i) - 2 * map.position(1, j) +
                                   3 * map.position(2, k) +
                                   noise * spargo::uniform(unknown, i + 4096 * (j + 4096 * std::uint64_t(k)));
        }
      });
  return x;
}

/// Of CG to 1e-8, whose residual the solver recomputes with A.
template <class Preconditioner>
int iterations(const Grid& grid, const Matrix& A, const Preconditioner& M) {
  const Vector b(grid.layout(), grid.context());
  A.apply(sample(grid, 10), b);
  const spargo::SolveResult result = spargo::Cg(A, M, {.max_iterations = 50}).solve(b, Vector(grid.layout()));
  CHECK(result.converged());
  return result.iterations;
}

TEST_CASE("Interpolation between grids reproduces linear functions", "[ranks]") {
  const Points points = GENERATE(Points{10}, Points{9, 12}, Points{6, 7, 8});
  const Grid fine(points, {.unknowns = 2}, test::world());
  const Grid coarse = fine.coarsened(GENERATE(1, 2000));
  const Vector found(fine.layout());
  spargo::interpolation<Matrix>(fine, coarse).apply(sample(coarse, 0), found);
  CHECK(test::whole(found) == test::whole(sample(fine, 0)));
  CHECK_THROWS_AS(spargo::interpolation<Matrix>(fine, fine), spargo::Error);
}

TEST_CASE("Geometric multigrid takes at most 10 iterations on grids of any shape and any number of ranks", "[ranks]") {
  const Points points = GENERATE(Points{1}, Points{1000}, Points{66, 67}, Points{3, 500}, Points{16, 16, 16},
                                 Points{19, 18, 21}, Points{40, 40, 3});
  const spargo::GridOptions options =
      GENERATE(spargo::GridOptions{}, spargo::GridOptions{.unknowns = 2, .periodic = {true, false, true}});
  const test::GridLaplacian laplacian{.mass = options.periodic[0] ? 1e-3 : 0};
  CAPTURE(points, options.unknowns);
  const auto count = [&](const Grid& grid) {
    const Matrix A = laplacian(grid);
    return std::pair(iterations(grid, A, geometric_multigrid(grid, A, {.least_rows_per_rank = 100})),
                     iterations(grid, A, rediscretized_multigrid(grid, A, laplacian, {.least_rows_per_rank = 100})));
  };
  const auto [galerkin, rediscretized] = count(Grid(points, options, test::world()));
  CHECK(galerkin <= 10);
  CHECK(rediscretized <= 10);
  if (test::world().is_serial()) return;
  const auto alone = count(Grid(points, options));
  CHECK(std::abs(galerkin - alone.first) <= 1);
  CHECK(std::abs(rediscretized - alone.second) <= 1);
}

TEST_CASE("Geometric multigrid solves a singular problem with insulated walls", "[ranks]") {
  const Grid grid({20, 17, 18}, {}, test::world());
  const test::GridLaplacian laplacian{.is_insulated = true};
  const Matrix A = laplacian(grid);
  CHECK(iterations(grid, A, geometric_multigrid(grid, A)) <= 10);
  CHECK(iterations(grid, A, rediscretized_multigrid(grid, A, laplacian)) <= 10);
}

TEST_CASE("Geometric multigrid takes identity rows beside a stencil of any scale") {
  const int side = GENERATE(33, 34);
  const double factor = GENERATE(1.0, 4096.0);
  const double mass = GENERATE(0.0, 100.0);  // which makes every row dominant
  CAPTURE(side, factor, mass);
  test::HostMatrix<> host = test::laplacian_2d(side);
  for (int i = 0; i < host.size(); ++i) {
    host(i, i) += mass;
    host.scale_row(i, factor);
    if (i % side % (side - 1) == 0 || i / side % (side - 1) == 0) host.rows[i] = {{i, 1.0}};
  }
  const Grid grid({side, side});
  const Matrix A = test::on_device(host, grid.layout(), grid.layout());
  const Vector b = test::on_device(host * test::random_vector(host.size()), grid.layout());
  CHECK(spargo::Fgmres(A, geometric_multigrid(grid, A), {.max_iterations = 15})
            .solve(b, Vector(grid.layout()))
            .converged());
}

TEST_CASE("Aggregation goes on where one point has too many unknowns to invert", "[ranks]") {
  const Grid grid({5, 4}, {.unknowns = 70}, test::world());
  const Matrix A = test::GridLaplacian()(grid);
  const auto multigrid = geometric_multigrid(grid, A);
  CHECK(multigrid.levels().back().rows <= 70);
  CHECK(iterations(grid, A, multigrid) <= 10);
}

TEST_CASE("Geometric multigrid takes new values of any magnitude", "[ranks]") {
  const Grid grid({30, 31}, {}, test::world());
  test::GridLaplacian laplacian;
  const auto discretize = [&](const Grid& on) { return laplacian(on); };
  auto galerkin = geometric_multigrid(grid, laplacian(grid));
  auto rediscretized = rediscretized_multigrid(grid, laplacian(grid), discretize);

  laplacian = {.factor = 1e100, .mass = 0.1};
  const Matrix A = laplacian(grid);
  galerkin.update(A);
  rediscretized.update(A);
  const auto answer = [&](const auto& multigrid) {
    const Vector x(grid.layout());
    multigrid.apply(sample(grid, 10), x);
    return test::whole(x);
  };
  CHECK(answer(galerkin) == answer(geometric_multigrid(grid, A)));
  CHECK(answer(rediscretized) == answer(rediscretized_multigrid(grid, A, discretize)));
  CHECK(iterations(grid, A, rediscretized) <= 10);
  CHECK_THROWS_AS(geometric_multigrid(grid.coarsened(), A), spargo::Error);
}

}  // namespace multigrid_geometric_tests
