#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/gallery/gallery.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>
#include <support/extruded.hpp>

namespace multigrid_semicoarsening_tests {

using namespace spargo;

using Matrix = CrsMatrix<double>;
using Options = AmgOptions<double>;

int line_levels(const Amg<Matrix>& amg) {
  return static_cast<int>(
      std::ranges::count_if(amg.levels(), [](const LevelInfo& level) { return level.smoother.starts_with("line"); }));
}

int iterations(const Matrix& A, const Amg<Matrix>& amg) {
  const auto b = test::on_device(test::random_vector(static_cast<int>(A.rows())), A.row_layout());
  const SolveResult result = Cg(A, amg, {.max_iterations = 100}).solve(b, Vector<double>(A.row_layout()));
  CHECK(result.converged());
  return result.iterations;
}

/// Finite differences on a strip whose vertical couplings are 1000 times the horizontal ones.
test::HostMatrix<> layered_differences(int columns, int height, NodeOrder order) {
  const auto node = [&](int c, int layer) {
    return order == NodeOrder::by_column ? c * height + layer : layer * columns + c;
  };
  test::HostMatrix<> A(columns * height);
  const auto join = [&](int p, int q, double weight) {
    A(p, q) = A(q, p) = -weight;
    A(p, p) += weight;
    A(q, q) += weight;
  };
  for (int c = 0; c < columns; ++c) {
    for (int layer = 0; layer < height; ++layer) {
      if (layer > 0) join(node(c, layer), node(c, layer - 1), 1000);
      if (c > 0) join(node(c, layer), node(c - 1, layer), 1);
    }
  }
  A(0, 0) += 10;
  return A;
}

/// Springs in series that nothing holds, with random stiffnesses from 0.3 to 1.7.
test::HostMatrix<> floating_chain(int nodes, int seed) {
  test::HostMatrix<> A(nodes);
  for (int i = 1; i < nodes; ++i) {
    const double stiffness = 1 + 0.7 * test::random_number(seed, i);
    A(i, i - 1) = A(i - 1, i) = -stiffness;
    A(i, i) += stiffness;
    A(i - 1, i - 1) += stiffness;
  }
  return A;
}

TEST_CASE("Amg solves icesheet in 15 iterations by default, on any number of ranks", "[ranks]") {
  const int size = GENERATE(5, 35);
  const gallery::IcesheetOptions thickness{GENERATE(1.0, 0.1)};
  const Matrix A = gallery::icesheet(size, thickness, test::world()).A;
  const Amg amg(A);
  CHECK(line_levels(amg) == 1);
  CHECK(amg.levels()[1].rows == size * size);
  const int count = iterations(A, amg);
  CHECK(count <= 15);
  const Matrix alone = gallery::icesheet(size, thickness).A;
  CHECK(std::abs(count - iterations(alone, Amg(alone))) <= 1);
}

TEST_CASE("Amg semicoarsens only thin meshes, unless it is told", "[ranks]") {
  for (const char* name : {"poisson", "reservoir", "tets", "convection"})
    CHECK(line_levels(Amg(gallery::make(name, 12, test::world()).A)) == 0);
  CHECK(line_levels(Amg(test::on_device(test::laplacian_1d(2000)))) == 0);

  const Matrix thin = gallery::icesheet(10, test::world()).A;
  CHECK(line_levels(Amg(thin, {.semicoarsening = false})) == 0);
  const Matrix thick = gallery::icesheet(10, {.thickness_scale = 5}, test::world()).A;
  CHECK(line_levels(Amg(thick)) == 0);
  const Amg told(thick, {.columns = regular_columns(thick.row_layout(), gallery::icesheet_column)});
  CHECK(line_levels(told) == 1);
  CHECK(iterations(thick, told) <= 15);
  CHECK_THROWS_WITH(Amg(thin, {.layer_rate = 1}), Catch::Matchers::ContainsSubstring("layer_rate"));

  const MultiVector<double> constant(thin.row_layout(), 1);
  fill(constant[0], 1);
  CHECK(line_levels(Amg(thin, {.near_null_space = constant})) == 0);
  CHECK_THROWS_WITH(Amg(thin, {.near_null_space = constant, .semicoarsening = true}),
                    Catch::Matchers::ContainsSubstring("near_null_space"));
}

TEST_CASE("A layer rate leads down to one layer", "[ranks]") {
  const Matrix A = gallery::icesheet(12, {.thickness_scale = 0.1}, test::world()).A;
  const Amg amg(A, {.layer_rate = 3});
  CHECK(line_levels(amg) == 3);
  for (int k = 0; const int layers : {21, 7, 2, 1}) CHECK(amg.levels()[k++].rows == 144 * layers);
  CHECK(iterations(A, amg) <= 15);
}

TEST_CASE("Systems on uneven columns in random order converge, and take updates", "[ranks]") {
  const int block_size = GENERATE(1, 2, 3);
  const auto system = GENERATE(SystemCoarsening::nodes, SystemCoarsening::components);
  const double coupling = system == SystemCoarsening::nodes ? 1.2 : 0.1;
  test::Strip strip(test::uneven_heights(150, 10), block_size, coupling, test::flat);
  const Matrix A = strip.matrix();
  const Options options{.block_size = block_size,
                        .system_coarsening = system,
                        .columns = GENERATE(false, true) ? std::optional(strip.map()) : std::nullopt};
  Amg amg(A, options);
  CHECK(amg.levels()[1].rows == 150 * block_size);
  const int count = iterations(A, amg);
  CHECK(count <= 15);

  const auto b = test::on_device(test::random_vector(strip.A.size()), strip.rows());
  const Vector<double> x(strip.rows());
  amg.apply(b, x);
  const auto first = test::whole(x);
  Amg(A, options).apply(b, x);
  CHECK(test::whole(x) == first);

  strip.A.scale(-1e100);
  amg.update(strip.matrix());
  CHECK(std::abs(iterations(strip.matrix(), amg) - count) <= 1);
}

TEST_CASE("Columns that the ranks cut still converge", "[ranks]") {
  const NodeOrder order = GENERATE(NodeOrder::by_column, NodeOrder::by_layer);
  const Matrix A = test::on_device(layered_differences(101, 24, order));
  const Amg amg(A);
  CHECK(line_levels(amg) == 1);
  CHECK(iterations(A, amg) <= (order == NodeOrder::by_column || test::world().is_serial() ? 15 : 30));
}

TEST_CASE("A sheet that floats everywhere is solved if its load sums to zero", "[ranks]") {
  auto sheet = layered_differences(120, 12, NodeOrder::by_column);
  sheet(0, 0) -= 10;
  const Matrix A = test::on_device(sheet);
  const auto b = test::on_device(sheet * test::random_vector(sheet.size()), A.row_layout());
  const Amg amg(A);
  CHECK(line_levels(amg) == 1);
  CHECK(Cg(A, amg, {.max_iterations = 15}).solve(b, Vector<double>(A.row_layout())).converged());
}

TEST_CASE("A tall floating column of uneven springs is solved") {
  const auto chain = floating_chain(200, GENERATE(1, 2, 3, 4));
  const Matrix A = test::on_device(chain);
  const auto b = test::on_device(chain * test::random_vector(chain.size()), A.row_layout());
  const Amg amg(A);
  CHECK(line_levels(amg) == 1);
  CHECK(Cg(A, amg, {.max_iterations = 15}).solve(b, Vector<double>(A.row_layout())).converged());
}

TEST_CASE("Fourth-order differences along the columns leave the smoother definite", "[ranks]") {
  constexpr int height = 40;
  const double across = GENERATE(0.12, 0.012);
  test::HostMatrix<> wide(60 * height);
  for (int i = 0; i < wide.size(); ++i) {
    wide(i, i) = 30 + 2 * across;
    if (i % height > 0) wide(i, i - 1) = wide(i - 1, i) = -16;
    if (i % height > 1) wide(i, i - 2) = wide(i - 2, i) = 1;
    if (i >= height) wide(i, i - height) = wide(i - height, i) = -across;
  }
  const Layout rows = test::spread(wide.size(), height);
  const Matrix A = test::on_device(wide, rows, rows);
  const Amg amg(A);
  CHECK(line_levels(amg) >= 1);
  CHECK(iterations(A, amg) <= 25);
}

TEST_CASE("The smoother adapts to columns that overlap more than linear elements do", "[ranks]") {
  // The product of a vertical Laplacian and a wide mass matrix, whose largest eigenvalue is 3.4 times its diagonal.
  constexpr int columns = 60;
  constexpr int height = 8;
  const auto vertical = test::laplacian_1d(height);
  test::HostMatrix<> product(columns * height);
  for (int i = 0; i < product.size(); ++i) {
    for (int c = std::max(0, i / height - 4); c < std::min(columns, i / height + 5); ++c) {
      const int distance = std::abs(c - i / height);
      for (const auto& [layer, value] : vertical.rows[i % height])
        product(i, c * height + layer) = value * (distance == 0 ? 1 : 0.12 * (5 - distance));
    }
  }
  const Layout rows = test::spread(product.size(), height);
  const Matrix A = test::on_device(product, rows, rows);
  CHECK(iterations(A, Amg(A, {.columns = regular_columns(rows, height)})) <= 15);
}

TEST_CASE("Dirichlet rows that are kept at the bed do no harm", "[ranks]") {
  test::Strip strip(std::vector(200, 15), 1, 0, test::flat);
  for (int c = 0; c < 100; ++c) {
    const int bed = strip.columns[c][0];
    for (const auto& entry : strip.A.rows[bed]) strip.A(entry.first, bed) = 0;
    strip.A.rows[bed] = {{bed, 1.0}};
  }
  const Matrix A = strip.matrix();
  const Amg amg(A, {.columns = GENERATE(false, true) ? std::optional(strip.map()) : std::nullopt});
  CHECK(line_levels(amg) == 1);
  CHECK(iterations(A, amg) <= 15);
}

TEST_CASE("Interpolation is harmonic along the columns") {
  // Springs of stiffness 1, 2, 3, ... in series, the first of them tied to the ground.
  constexpr int height = 9;
  test::HostMatrix<> springs(height);
  std::vector<double> compliance;
  for (int k = 0; k < height; ++k) {
    compliance.push_back((k > 0 ? compliance.back() : 0) + 1.0 / (k + 1));
    springs(k, k) = k + 1 + (k + 1 < height ? k + 2 : 0);
    if (k > 0) springs(k, k - 1) = springs(k - 1, k) = -(k + 1);
  }
  const Matrix A = test::on_device(springs);
  detail::Semicoarsening<Matrix, float> way({.columns = regular_columns(height, height), .layer_rate = 4}, true);
  const auto P = *way.next(A, summarize(A))->prolongator;
  REQUIRE(P.columns() == 2);

  const Vector<float> x(height);
  P.apply(test::on_device(std::vector{1.0F, 3.0F}, 2), x);
  std::vector<float> expected;
  for (int k = 0; k < height; ++k) {
    const double between = 1 + 2 * (compliance[k] - compliance[2]) / (compliance[6] - compliance[2]);
    expected.push_back(static_cast<float>(k < 2 ? compliance[k] / compliance[2] : std::min(between, 3.0)));
  }
  CHECK(test::relative_error(to_host(x), expected) < detail::fixed16_unit);
}

}  // namespace multigrid_semicoarsening_tests
