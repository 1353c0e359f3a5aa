#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <numeric>
#include <spargo/gallery/beam.hpp>
#include <spargo/runtime/solve.hpp>
#include <support/allocations.hpp>
#include <support/truss.hpp>

namespace multigrid_systems_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::Amg;
using spargo::Cg;
using spargo::rigid_body_modes;
using test::HostMatrix;
using test::Layout;
using test::Truss;
using Matrix = spargo::CrsMatrix<double>;
using Modes = spargo::MultiVector<double>;
using Options = spargo::AmgOptions<double>;
using Vector = spargo::Vector<double>;
namespace detail = spargo::detail;
namespace gallery = spargo::gallery;

Layout rows_of(const Truss& truss) { return test::spread(truss.A.size(), truss.dimension); }

Options with_modes(const Truss& truss) {
  return {.block_size = truss.dimension,
          .near_null_space = rigid_body_modes(test::on_device(truss.coordinates, rows_of(truss)), truss.dimension),
          .least_rows_per_rank = 100};
}

Options with_modes(const gallery::Problem<>& problem) {
  return {.block_size = 3, .near_null_space = rigid_body_modes(problem.coordinates), .least_rows_per_rank = 100};
}

/// The iterations of CG, whose answer is checked on the host.
int iterations(const HostMatrix<>& host, const Options& options) {
  const Layout layout = test::spread(host.size(), options.block_size);
  const Matrix A = test::on_device(host, layout, layout);
  const std::vector<double> b = host * test::random_vector(host.size());
  const Vector x(layout);
  const auto result = Cg(A, Amg(A, options), {.max_iterations = 300}).solve(test::on_device(b, layout), x);
  INFO(result.message());
  CHECK(result.converged());
  CHECK(test::relative_residual(host, b, test::whole(x)) <= 1.01e-8);
  return result.iterations;
}

spargo::SolveResult solved(const gallery::Problem<>& problem, const Options& options, double rtol = 1e-8) {
  const Vector x(problem.b.layout());
  return Cg(problem.A, Amg(problem.A, options), {.rtol = rtol, .max_iterations = 200}).solve(problem.b, x);
}

/// Adds a piece that no bar joins to the rest.
Truss beside(Truss truss, const Truss& piece) {
  const int first = truss.A.size();
  for (const auto& row : piece.A.rows) {
    truss.A.rows.emplace_back();
    for (const auto& [j, value] : row) truss.A.rows.back()[first + j] = value;
  }
  truss.A.columns = truss.A.size();
  for (const double coordinate : piece.coordinates) truss.coordinates.push_back(coordinate + 30.3);
  return truss;
}

/// A constant in each component, and then random vectors.
Modes some_modes(const Layout& layout, int block_size, int width) {
  Modes modes;
  for (int m = 0; m < width; ++m) {
    std::vector<double> mode = test::random_vector(static_cast<int>(layout.size()), 10 + m);
    for (int i = 0; i < layout.size() && m < block_size; ++i) mode[i] = i % block_size == m ? 1 : 0;
    modes.push_back(test::on_device(mode, layout));
  }
  return modes;
}

template <class Scalar>
std::vector<double> times(const spargo::CrsMatrix<Scalar>& A, const std::vector<double>& x) {
  const spargo::Vector<Scalar> y(A.row_layout());
  A.apply(test::on_device(std::vector<Scalar>(x.begin(), x.end()), A.column_layout()), y);
  const std::vector<Scalar> all = test::whole(y);
  return {all.begin(), all.end()};
}

TEST_CASE("rigid-body modes beat translations, which beat separate components", "[multigrid][ranks]") {
  const auto problem = gallery::elasticity(14, test::world());
  const auto modes = solved(problem, with_modes(problem));
  const auto translations = solved(problem, {.block_size = 3});
  const auto components = solved(problem, {.block_size = 3, .system_coarsening = spargo::SystemCoarsening::components});
  CHECK((modes.converged() && translations.converged() && components.converged()));
  CHECK(modes.iterations <= 16);
  CHECK(modes.iterations < translations.iterations);
  CHECK(translations.iterations < components.iterations);

  const auto alone = gallery::elasticity(14);
  CHECK(std::abs(solved(alone, with_modes(alone)).iterations - modes.iterations) <= 1);
  CHECK(std::abs(solved(alone, {.block_size = 3}).iterations - translations.iterations) <= 1);
}

TEST_CASE("a slender beam and rubber converge", "[multigrid][ranks]") {
  const auto beam = gallery::beam(100, 1, test::world());
  CHECK(solved(beam, with_modes(beam), 1e-5).iterations <= 80);
  const auto rubber = gallery::elasticity(8, {.poisson_ratio = 0.499}, test::world());
  CHECK(solved(rubber, with_modes(rubber)).converged());
  // Each of its components is coupled along its own axis, which must not be taken for a thin mesh.
  const auto block = gallery::elasticity(12, {.poisson_ratio = 0.49}, test::world());
  CHECK(solved(block, {.block_size = 3}).iterations <= 110);
}

TEST_CASE("trusses converge with kept, partly fixed and penalised rows, at any scale and place", "[multigrid][ranks]") {
  Truss truss = GENERATE(false, true) ? Truss(2, {48, 24, 1}) : Truss(3, {12, 8, 8});
  const int plain = iterations(truss.clamp().A, with_modes(truss));
  CHECK(plain <= 16);

  const auto on_rollers = [&](int i) { return i % truss.dimension == 1 && truss.coordinates[i] == 0; };
  SECTION("rollers") {
    for (int i = 0; i < truss.A.size(); ++i) {
      if (on_rollers(i)) truss.fix(i);
    }
  }
  SECTION("penalties") {
    for (int i = 0; i < truss.A.size(); ++i) truss.A(i, i) += on_rollers(i) ? 1e30 : 0;
  }
  SECTION("tiny and negative") { truss.A.scale(-1e-100); }
  SECTION("far away") {
    for (double& coordinate : truss.coordinates) coordinate += 1e9;
  }
  CHECK(iterations(truss.A, with_modes(truss)) <= plain + 2);
}

TEST_CASE("a detached piece under a balanced load does no harm", "[multigrid][ranks]") {
  const int side = GENERATE(2, 3, 7);
  const Truss truss = GENERATE(false, true) ? beside(Truss(2, {24, 24, 1}).clamp(), Truss(2, {2 * side, 2 * side, 1}))
                                            : beside(Truss(3, {8, 8, 8}).clamp(), Truss(3, {side, side, side}));
  CAPTURE(side, truss.dimension);
  CHECK(iterations(truss.A, with_modes(truss)) <= 16);
  CHECK(iterations(truss.A, {.block_size = truss.dimension}) <= 40);
}

TEST_CASE("smoothers and bottom solvers of the user's take levels with dropped modes", "[multigrid][ranks]") {
  Truss bar(3, {2, 1, 1});  // which cannot turn about itself
  for (int i = 0; i < bar.A.size(); ++i) bar.A(i, i) += 0.01;
  Truss truss = beside(Truss(3, {8, 8, 8}).clamp(), bar);
  truss.A.scale(GENERATE(1.0, -1e6));
  Options options = with_modes(truss);
  options.coarsest_rows = 12;
  options.bottom_rows = 1000;
  SECTION("smoother") {
    options.smoother = [](const Matrix& level) { return spargo::Chebyshev(level); };
  }
  SECTION("bottom") {
    options.bottom = [](const Matrix& level) { return Amg(level, {.coarsest_rows = 1000}); };
  }
  CHECK(iterations(truss.A, options) <= 20);
}

TEST_CASE("damping smooths the prolongator of a system, and 0 leaves plain aggregation", "[multigrid][ranks]") {
  const Truss truss = Truss(3, {12, 8, 8}).clamp();
  Options options = GENERATE(false, true) ? with_modes(truss) : Options{.block_size = 3};
  const int smoothed = iterations(truss.A, options);
  options.damping = 0;
  CHECK(iterations(truss.A, options) > smoothed);
}

TEST_CASE("a near null space may have any width, and aggregates any size", "[multigrid][ranks]") {
  const int width = GENERATE(1, 3, 6, 7, 9);
  const int size = GENERATE(1, 3, 4, 6);
  CAPTURE(width, size);
  // A grid, and beside it pairs of nodes, which leave single nodes on the next level.
  HostMatrix<> nodes = test::laplacian_2d(12);
  nodes.rows.resize(nodes.columns += 20);
  for (int i = 144; i < nodes.size(); ++i) nodes.rows[i] = {{i, 1.1}, {i ^ 1, -1}};
  HostMatrix<> A(nodes.size() * size);
  for (int i = 0; i < A.size(); ++i) {
    for (const auto& [j, value] : nodes.rows[i / size]) {
      for (int c = 0; c < size; ++c) A(i, j * size + c) = value * (c == i % size ? 1 : 0.3);
    }
  }
  const Options options{.block_size = size,
                        .near_null_space = some_modes(test::spread(A.size(), size), size, width),
                        .coarsest_rows = 1,
                        .least_rows_per_rank = 1};
  CHECK(iterations(A, options) <= (width >= size ? 15 : 40));
}

TEST_CASE("aggregates keep exactly their independent modes, wherever their nodes are", "[multigrid][ranks]") {
  // One node, three on a line and four in space, dealt out in turn so that they cross ranks.
  const std::vector<int> aggregate_of = {2, 1, 2, 0, 1, 2, 1, 2};
  const std::vector<double> coordinates = {0, 0, 0, 1, 2, 3, 1, 0, 0, 7, 8, 9, 2, 3, 5, 0, 1, 0, 4, 5, 9, 0, 0, 1};
  const Layout nodes = test::spread(8);
  const spargo::Context<> context;
  const spargo::Halo<> halo(test::spread(3), {0, 1, 2});
  std::vector<int> local(nodes.local_size());
  for (int i = 0; i < nodes.local_size(); ++i) local[i] = halo.host_map().local(aggregate_of[nodes.first() + i]);
  Modes modes = rigid_body_modes(test::on_device(coordinates, nodes.scaled(3)));
  modes.push_back(Vector(modes[4]));
  const auto tentative = detail::orthogonalise(context, detail::interleave(context, modes), nodes.local_size(), 3,
                                               {halo, spargo::to_device(context, "aggregates", local)});
  const std::vector<double> factors = to_host(context, tentative.factors);
  const std::vector<double> R = to_host(context, tentative.coarse_modes.values);
  std::vector<std::vector<double>> B;
  for (const Vector& mode : modes) B.push_back(test::whole(mode));

  for (int own = 0; own < halo.owned(); ++own) {
    const auto J = static_cast<int>(halo.layout().first()) + own;
    std::array<double, 49> gram{};
    for (int i = 0; i < 24; ++i) {
      if (aggregate_of[i / 3] != J) continue;
      std::array<double, 7> q{};
      std::array<double, 7> b{};
      for (int e = 0; e < 49; ++e) q[e % 7] += B[e / 7][i] * factors[own * 49 + e];
      for (int e = 0; e < 49; ++e) b[e % 7] += q[e / 7] * R[own * 49 + e];
      for (int e = 0; e < 49; ++e) gram[e] += q[e / 7] * q[e % 7];
      for (int m = 0; m < 7; ++m) CHECK(std::abs(b[m] - B[m][i]) < 1e-10);
    }
    double rank = 0;
    for (int e = 0; e < 49; ++e) {
      const double expected = e % 8 == 0 && gram[e] != 0 ? 1 : 0;
      CHECK(std::abs(gram[e] - expected) < 1e-10);
      rank += expected;
    }
    CHECK(rank == std::array{3, 5, 6}[J]);
  }
}

/// The ranks' parts of a restriction, added up.
spargo::CrsMatrix<float> folded(const detail::Restriction<spargo::CrsMatrix<float>>& R) {
  const detail::RowFold<spargo::DefaultDevice, int, int> fold(R.matrix.pattern(), R.rows);
  return {fold.pattern(), fold.apply(R.matrix.values())};
}

TEST_CASE("the block Galerkin product is R A P, and R is the transpose of P", "[multigrid][ranks]") {
  const Truss truss = Truss(3, {9, 6, 5}).clamp();
  Matrix A = test::on_device(truss.A, rows_of(truss), rows_of(truss)).on(spargo::Context<>().pooled());
  detail::NodalAggregation<Matrix, float> coarsening(with_modes(truss), true);
  for (int level = 0; level < 2; ++level) {
    const auto step = coarsening.next(A, summarize(A));
    REQUIRE((step && step->product));
    const Matrix coarse = step->product->take_coarse();
    const auto R = folded(step->product->restriction());
    const std::vector<double> x = test::random_vector(static_cast<int>(coarse.rows()));
    const std::vector<double> y = test::random_vector(static_cast<int>(A.rows()), 2);
    const std::vector<double> px = times(*step->prolongator, x);
    const std::vector<double> ry = times(R, y);
    CHECK(std::abs(std::inner_product(y.begin(), y.end(), px.begin(), 0.0) -
                   std::inner_product(x.begin(), x.end(), ry.begin(), 0.0)) < 1e-5);
    CHECK(test::relative_error(times(coarse, x), times(R, times(A, px))) < 1e-5);  // the transfers are in float
    A = coarse;
  }
}

TEST_CASE("a system's hierarchy repeats bit for bit, takes new values and allocates nothing", "[multigrid][ranks]") {
  Truss truss = Truss(3, {12, 8, 8}).clamp();
  const Layout layout = rows_of(truss);
  const Options options = GENERATE(false, true) ? with_modes(truss) : Options{.block_size = 3};
  const Matrix A = test::on_device(truss.A, layout, layout);
  const Vector b = test::on_device(test::random_vector(truss.A.size()), layout);
  const Vector x(layout);
  Amg amg(A, options);
  CHECK(test::allocations_during([&] { amg.apply(b, x); }) == 0);
  const std::vector<double> first = test::whole(x);
  Amg(A, options).apply(b, x);
  CHECK(test::whole(x) == first);

  truss.A.scale(1024);
  amg.update(test::on_device(truss.A, layout, layout));
  amg.apply(b, x);
  scale(1024, x, x);
  CHECK(test::relative_error(test::whole(x), first) < 1e-12);
}

TEST_CASE("components in different units leave 16 bits and still converge", "[multigrid][ranks]") {
  Truss truss = Truss(2, {32, 16, 1}).clamp();
  const int plain = iterations(truss.A, {.block_size = 2});
  for (int i = 0; i < truss.A.size(); ++i) {
    for (auto& [j, value] : truss.A.rows[i]) value *= (i % 2 == 0 ? 1 : 50) * (j % 2 == 0 ? 1 : 50);
  }
  CHECK(iterations(truss.A, {.block_size = 2}) <= 2 * plain);
}

TEST_CASE("solve passes coordinates and a near null space on, and refuses wrong ones", "[multigrid][ranks]") {
  const auto problem = gallery::elasticity(10, test::world());
  const auto run = [&](const spargo::SolveOptions<double>& options) {
    const auto result = spargo::solve(problem.A, problem.b, Vector(problem.b.layout()), options);
    CHECK(result.converged());
    return result.iterations;
  };
  const Modes modes = rigid_body_modes(problem.coordinates);
  const int with_coordinates = run({.block_size = 3, .coordinates = problem.coordinates});
  CHECK(with_coordinates == run({.block_size = 3, .near_null_space = modes}));
  CHECK(with_coordinates < run({.block_size = 3}));

  CHECK_THROWS_WITH(run({.coordinates = problem.coordinates}), ContainsSubstring("block_size of 2 or 3"));
  CHECK_THROWS_WITH(run({.block_size = 3, .coordinates = Vector(test::spread(30, 3))}), ContainsSubstring("30 rows"));
  CHECK_THROWS_WITH(run({.near_null_space = Modes(test::spread(30), 2)}), ContainsSubstring("30 rows"));
  fill(modes[4], std::numeric_limits<double>::infinity());
  CHECK_THROWS_WITH(run({.near_null_space = modes}), ContainsSubstring("row 0 of vector 4"));
  CHECK_THROWS_WITH(spargo::Amg(problem.A, {.near_null_space = modes}), ContainsSubstring("row 0 of vector 4"));
}

}  // namespace multigrid_systems_tests
