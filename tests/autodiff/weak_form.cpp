#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdint>
#include <spargo/autodiff/element_assembler.hpp>
#include <spargo/autodiff/hexahedron.hpp>
#include <spargo/autodiff/stencil.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/nonlinear/newton.hpp>
#include <string_view>
#include <support/world.hpp>
#include <vector>

namespace autodiff_weak_form_tests {

/// Two species that diffuse and react in the unit cube, whose inner nodes are out of line. Its Jacobian is not
/// symmetric, and its flux has a coefficient from the geometry stage.
struct TwoSpecies {
  static constexpr int components = 2;
  static constexpr int points = 8;
  static constexpr int size = 3;  ///< the cells along an edge
  struct Point : spargo::BasisPoint<8, 4> {
    double diffusivity;
  };

  spargo::GridBox cells;
  double reaction = 1;
  double source = 1;

  KOKKOS_FUNCTION static double position(const spargo::GridPoint& node, int axis) {
    const bool is_inner = node[0] % size != 0 && node[1] % size != 0 && node[2] % size != 0;
    return (node[axis] + (is_inner ? 0.2 * Kokkos::sin(1.0 + axis + node[0] + 3 * node[1] + 7 * node[2]) : 0)) / size;
  }

  [[nodiscard]] KOKKOS_FUNCTION Point geometry(int element, int q) const {
    const spargo::GridPoint cell = cells.point(element);
    double corners[8][3];
    for (int k = 0; k < 24; ++k)
      corners[k / 3][k % 3] = position({cell[0] + k / 3 % 2, cell[1] + k / 6 % 2, cell[2] + k / 12}, k % 3);
    return {spargo::hexahedron_point<4>(corners, q), 2};
  }

  KOKKOS_FUNCTION void load(int element, double* b) const {
    for (int q = 0; q < points; ++q) {
      const Point point = geometry(element, q);
      for (int a = 0; a < 8; ++a) b[2 * a + 1] += source * point.weight * point.basis[3][a];
    }
  }

  template <class T>
  KOKKOS_FUNCTION void flux(const Point& point, const T (&u)[2][4], T (&f)[2][4]) const {
    for (int d = 0; d < 3; ++d) {
      f[0][d] = (point.diffusivity + reaction * u[1][3] * u[1][3]) * u[0][d];
      f[1][d] = u[1][d];
    }
    f[1][3] = reaction * u[0][3] * spargo::exp(u[1][3]);
  }
};

/// Both species are held at x + 2 y - z on the boundary.
struct SpeciesInCube {
  static constexpr int size = TwoSpecies::size;
  spargo::StructuredGrid<> grid{{size + 1, size + 1, size + 1}, {.unknowns = 2}, test::world()};
  spargo::Elements<spargo::WeakForm<TwoSpecies>> elements;
  spargo::ElementAssembler<> assembler{grid.layout(), {elements}, {.batch_values = 5 * 256}};
  spargo::Vector<double> linear;

  SpeciesInCube(double reaction, double source)
      : elements({{cells(), reaction, source}},
                 stencil_unknowns(
                     grid, {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {1, 1, 0}, {0, 0, 1}, {1, 0, 1}, {0, 1, 1}, {1, 1, 1}},
                     cells()),
                 grid.context()) {
    std::vector<double> values;
    for (int i = 0; i < grid.layout().local_size(); ++i) {
      const spargo::GridPoint node = grid.owned().point(i / 2);
      values.push_back(TwoSpecies::position(node, 0) + 2 * TwoSpecies::position(node, 1) -
                       TwoSpecies::position(node, 2));
    }
    linear = {grid.layout(), to_device(grid.context(), "linear", values), grid.context()};
  }

  void hold_boundary() const {
    std::vector<spargo::GlobalIndex> rows;
    for (int i = 0; i < grid.layout().local_size(); ++i) {
      const spargo::GridPoint node = grid.owned().point(i / 2);
      rows.push_back(node[0] % size == 0 || node[1] % size == 0 || node[2] % size == 0 ? grid.layout().first() + i
                                                                                       : -1);
    }
    assembler.fix(to_device(grid.context(), "boundary", rows), linear.values());
  }

  [[nodiscard]] spargo::GridBox cells() const {
    spargo::GridBox box = grid.owned();
    for (int a = 0; a < 3; ++a) box.end[a] = std::max(box.begin[a], std::min(box.end[a], +size));
    return box;
  }
  [[nodiscard]] spargo::Vector<double> zeros() const { return spargo::Vector<double>(grid.layout(), grid.context()); }
};

TEST_CASE("A weak form on distorted hexahedra integrates linear functions exactly", "[ranks]") {
  const SpeciesInCube cube(0, 3);
  const auto f = cube.zeros();
  cube.assembler.residual(cube.linear, f);
  // The energies are 2 * 6 and 6, and the source does the work 3 * (1/2 + 1 - 1/2).
  CHECK(std::abs(dot(f, cube.linear) - 15) < 1e-13);

  const SpeciesInCube patch(0, 0);
  patch.hold_boundary();
  patch.assembler.residual(patch.linear, f);
  CHECK(norm(f) < 1e-14);
}

TEST_CASE("The Jacobians of a weak form match finite differences", "[ranks]") {
  const SpeciesInCube cube(1, 1);
  std::vector<double> wave(cube.grid.layout().local_size());
  for (std::size_t i = 0; i < wave.size(); ++i) wave[i] = std::sin(1.0 + static_cast<double>(i * i));
  const spargo::Vector<double> v(cube.grid.layout(), to_device(cube.grid.context(), "v", wave), cube.grid.context());
  const auto difference = cube.zeros();
  const auto y = cube.zeros();
  for (const double step : {1e-6, -1e-6}) {
    combine(1, cube.linear, step, v, y);
    cube.assembler.residual(y, y);
    axpy(0.5 / step, y, difference);
  }
  const auto is_close = [&](const auto& J) {
    J.apply(v, y);
    axpy(-1, difference, y);
    return norm(y) < 1e-8 * norm(difference);
  };
  CHECK(is_close(cube.assembler.jacobian(cube.linear)));
  CHECK(is_close(cube.assembler.linearized(cube.linear)));
}

TEST_CASE("Newton converges quadratically on an assembler, and only numbers reach the host", "[ranks]") {
  const SpeciesInCube cube(1, 1);
  cube.hold_boundary();
  const auto gmres = [](const spargo::CrsMatrix<double>& J) { return spargo::Gmres(J, spargo::Identity{}); };
  spargo::Newton newton(cube.assembler, gmres, {.rtol = 1e-12, .linear_rtol = 1e-12});
  const spargo::NonlinearResult result = newton.solve(cube.zeros());
  CHECK(result.converged());
  CHECK(result.iterations >= 3);
  for (std::size_t k = 1; k < result.steps.size(); ++k)
    CHECK(result.steps[k].residual_norm < std::pow(result.steps[k - 1].residual_norm, 2) + 1e-13);

  if (!cube.grid.layout().communicator().is_serial()) return;  // ghosts may travel by way of the host
  static std::uint64_t largest_crossing = 0;                   // the callback cannot capture
  Kokkos::Tools::Experimental::set_begin_deep_copy_callback([](Kokkos::Tools::SpaceHandle to, const char*, const void*,
                                                               Kokkos::Tools::SpaceHandle from, const char*,
                                                               const void*, std::uint64_t bytes) {
    if (std::string_view(to.name) != from.name) largest_crossing = std::max(largest_crossing, bytes);
  });
  CHECK(newton.solve(cube.zeros()).converged());
  Kokkos::Tools::Experimental::set_begin_deep_copy_callback(nullptr);
  CHECK(largest_crossing < sizeof(double) * cube.linear.size());
}

}  // namespace autodiff_weak_form_tests
