#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/multigrid/near_null_space.hpp>
#include <support/truss.hpp>

namespace multigrid_near_null_space_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::rigid_body_modes;

TEST_CASE("rigid-body modes stretch nothing and are well conditioned anywhere", "[multigrid][ranks]") {
  const int dimension = GENERATE(2, 3);
  const double shift = GENERATE(0.0, 1e9);
  test::Truss truss(dimension, {5, 4, dimension == 3 ? 3 : 1});
  for (double& coordinate : truss.coordinates) coordinate += shift;
  const auto modes =
      rigid_body_modes(test::on_device(truss.coordinates, test::spread(truss.A.size(), dimension)), dimension);
  REQUIRE(modes.count() == (dimension == 2 ? 3 : 6));
  for (int m = 0; m < modes.count(); ++m) {
    const std::vector<double> forces = truss.A * test::whole(modes[m]);
    CHECK(test::relative_error(forces, std::vector<double>(forces.size())) < 1e-14);
    const std::vector<double> products = dots(modes, modes[m]);  // the box is symmetric, so they are orthogonal
    for (int l = 0; l < modes.count(); ++l) CHECK((l == m ? products[l] > 10 : std::abs(products[l]) < 1e-12));
  }
}

TEST_CASE("rigid-body modes take coordinates as a view of either layout", "[multigrid][ranks]") {
  const test::Truss truss(3, {3, 2, 2});
  const test::Layout layout = test::spread(truss.A.size(), 3);
  const auto expected = rigid_body_modes(test::on_device(truss.coordinates, layout));
  const auto check = [&](const auto& view) {
    const auto host = Kokkos::create_mirror_view(view);
    for (int i = 0; i < layout.local_size(); ++i) host(i / 3, i % 3) = truss.coordinates[layout.first() + i];
    Kokkos::deep_copy(view, host);
    const auto modes = rigid_body_modes(view, test::world());
    CHECK(modes[0].layout() == layout);
    for (int m = 0; m < 6; ++m) CHECK(test::whole(modes[m]) == test::whole(expected[m]));
  };
  check(Kokkos::View<double**, Kokkos::LayoutLeft>("coordinates", layout.local_size() / 3, 3));
  check(Kokkos::View<double* [3], Kokkos::LayoutRight>("coordinates", layout.local_size() / 3));
}

TEST_CASE("rigid-body modes refuse what are not coordinates", "[multigrid][ranks]") {
  std::vector<double> coordinates(9, 1.0);
  const test::Layout layout = test::spread(9, 3);
  CHECK(norm(rigid_body_modes(test::on_device(coordinates, layout))[5]) == 0);  // all in one point
  CHECK_THROWS_WITH(rigid_body_modes(test::on_device(coordinates, layout), 4), ContainsSubstring("2 or 3"));
  CHECK_THROWS_WITH(rigid_body_modes(test::on_device(coordinates, layout), 2), ContainsSubstring("whole blocks"));
  coordinates[7] = std::numeric_limits<double>::quiet_NaN();
  CHECK_THROWS_WITH(rigid_body_modes(test::on_device(coordinates, layout)), ContainsSubstring("node 2"));
}

}  // namespace multigrid_near_null_space_tests
