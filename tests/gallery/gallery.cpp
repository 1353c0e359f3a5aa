#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/gallery/gallery.hpp>
#include <support/host_matrix.hpp>

namespace gallery_tests {

namespace gallery = spargo::gallery;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinRel;

struct Fingerprint {
  const char* name;
  int size;
  int rows;
  int entries;
  double absolute_sum;
  double weighted_sum;  ///< b' |A| b, which depends on the order of the rows
};

std::vector<double> values_of(const gallery::Problem<>& problem) {
  return spargo::to_host(problem.A.context(), problem.A.values());
}

TEST_CASE("gallery problems have their fingerprints and sorted rows", "[gallery][ranks]") {
  const auto expected = GENERATE(values<Fingerprint>({
      {"poisson", 12, 1728, 11232, 1.98720000000e+04, 5.76872710780e+03},
      {"reservoir", 8, 2048, 13312, 2.28382632627e+05, 6.69439304426e+04},
      {"tets", 12, 1728, 22606, 2.18850593000e+04, 6.27122115990e+03},
      {"elasticity", 8, 1536, 95832, 6.76378122116e+03, 1.77824296950e+03},
      {"icesheet", 24, 12096, 298900, 5.49442233316e+05, 1.49155233586e+05},
      {"convection", 12, 1728, 11232, 5.65760676587e+04, 1.64096754711e+04},
  }));
  CAPTURE(expected.name);
  const auto problem = gallery::make(expected.name, expected.size, test::world());
  const auto& A = problem.A;
  CHECK(A.rows() == expected.rows);
  CHECK(A.entries() == expected.entries);

  const auto offsets = spargo::to_host(A.context(), A.offsets());
  const auto columns = spargo::to_host(A.context(), A.indices());
  const auto entries = values_of(problem);
  const auto b = test::whole(problem.b);
  const spargo::IndexMap map = A.halo().host_map();
  double absolute_sum = 0;
  double weighted_sum = 0;
  int longest = 0;
  bool is_sorted = true;
  for (int i = 0; i < A.local_rows(); ++i) {
    longest = std::max(longest, offsets[i + 1] - offsets[i]);
    for (int k = offsets[i]; k < offsets[i + 1]; ++k) {
      is_sorted = is_sorted && (k == offsets[i] || columns[k - 1] < columns[k]);
      absolute_sum += std::abs(entries[k]);
      weighted_sum += b[map.global(i)] * std::abs(entries[k]) * b[map.global(columns[k])];
    }
  }
  CHECK(is_sorted);
  CHECK(A.pattern().longest_row == longest);
  CHECK_THAT(test::world().sum(absolute_sum), WithinRel(expected.absolute_sum, 1e-9));
  CHECK_THAT(test::world().sum(weighted_sum), WithinRel(expected.weighted_sum, 1e-9));
}

TEST_CASE("gallery operators are symmetric, except convection", "[gallery][ranks]") {
  for (const std::string_view name : gallery::names) {
    CAPTURE(name);
    const auto problem = gallery::make(name, 3, test::world());
    const spargo::Layout& rows = problem.A.row_layout();
    const auto x = test::on_device(test::random_vector(static_cast<int>(rows.size())), rows);
    const spargo::Vector<double> ax(rows);
    const spargo::Vector<double> ab(rows);
    problem.A.apply(x, ax);
    problem.A.apply(problem.b, ab);
    const double asymmetry = std::abs(dot(problem.b, ax) - dot(x, ab)) / (norm(problem.b) * norm(ax));
    CHECK((asymmetry < 1e-13) == (name != "convection"));
    CHECK(dot(x, ax) > 0);
  }
}

TEST_CASE("a rotation about the vertical strains only the clamped layer", "[gallery][ranks]") {
  const auto problem = gallery::elasticity(5, {.poisson_ratio = 0.4}, test::world());
  const spargo::Layout& rows = problem.A.row_layout();
  CHECK(problem.block_size == 3);
  CHECK(rows.first() % 3 == 0);
  const auto at = test::whole(problem.coordinates);
  std::vector<double> rotation(at.size());
  for (std::size_t i = 0; i < at.size(); i += 3) {
    rotation[i] = -at[i + 1];
    rotation[i + 1] = at[i];
  }
  const spargo::Vector<double> product(rows);
  problem.A.apply(test::on_device(rotation, rows), product);
  const auto force = test::whole(product);
  double at_clamp = 0;
  double elsewhere = 0;
  for (std::size_t i = 0; i < at.size(); ++i) (at[i / 3 * 3 + 2] == 1 ? at_clamp : elsewhere) += std::abs(force[i]);
  CHECK(elsewhere < 1e-13 * at_clamp);
}

TEST_CASE("ranks own whole columns of ice", "[gallery][ranks]") {
  const auto problem = gallery::icesheet(5, test::world());
  CHECK(problem.A.row_layout().first() % gallery::icesheet_column == 0);
  CHECK(problem.coordinates.size() == 0);
}

TEST_CASE("gallery options scale the terms that they name", "[gallery]") {
  CHECK(values_of(gallery::convection(4, {.wind_scale = 0})) == values_of(gallery::poisson(4)));

  // Entry 1 couples the first node to the next along axis 0, through one cell.
  const auto vertical = [](double scale) { return values_of(gallery::icesheet(2, {.thickness_scale = scale}))[1]; };
  const auto exact = [](double height) { return (height - 1 / height) / 9; };
  CHECK_THAT(vertical(0.1) / vertical(1), WithinRel(exact(0.006) / exact(0.06), 1e-13));

  // A diagonal entry is proportional to lambda + 4 mu, which is 2 at a ratio of 0.25 and 20 / 7 at 0.4.
  const auto diagonal = [](double nu) { return values_of(gallery::elasticity(2, {.poisson_ratio = nu}))[0]; };
  CHECK_THAT(diagonal(0.4) / diagonal(0.25), WithinRel(10.0 / 7, 1e-13));
}

TEST_CASE("the gallery refuses what it cannot make", "[gallery][ranks]") {
  for (const std::string_view name : gallery::names) {
    for (const int size : {-3, 1, 1 << 20, std::numeric_limits<int>::max()}) {
      CHECK_THROWS_AS(gallery::make(name, size, test::world()), spargo::Error);
    }
  }
  CHECK_THROWS_WITH(gallery::poisson(1200, test::world()), ContainsSubstring("overflow"));
  CHECK_THROWS_WITH(gallery::make("stokes", 4), ContainsSubstring("'stokes'") && ContainsSubstring("icesheet"));
  CHECK_THROWS_WITH(gallery::elasticity(4, {.poisson_ratio = 0.5}), ContainsSubstring("poisson_ratio"));
  CHECK_THROWS_WITH(gallery::icesheet(4, {.thickness_scale = 0}), ContainsSubstring("thickness_scale"));
  CHECK_THROWS_WITH(gallery::convection(4, {.wind_scale = std::nan("")}), ContainsSubstring("wind_scale"));
}

}  // namespace gallery_tests
