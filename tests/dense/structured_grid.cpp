#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <spargo/dense/ghosted_vector.hpp>
#include <support/host_matrix.hpp>

namespace dense_structured_grid_tests {

using spargo::GridBox;
using spargo::GridOptions;
using Grid = spargo::StructuredGrid<>;
using Vector = spargo::Vector<double>;

KOKKOS_FUNCTION double tag(int i, int j, int k, int unknown) { return 1 + unknown + 10 * i + 1e3 * j + 1e5 * k; }

Vector tags(const Grid& grid) {
  const Vector x(grid.layout(), grid.context());
  const spargo::GridView<double> view = grid.view(x);
  for_each_point(
      grid, "tags", KOKKOS_LAMBDA(int i, int j, int k) {
        for (int unknown = 0; unknown < view.unknowns; ++unknown) view(i, j, k, unknown) = tag(i, j, k, unknown);
      });
  return x;
}

spargo::Array<double> values_of(const spargo::GridView<double>& view) {
  return {view.data, view.box.size() * view.unknowns};
}

struct Shape {
  std::vector<int> points;
  GridOptions options;
  int width;
};

/// What belongs at any point: its tag, that of its periodic image, or zero.
double expected_at(const Shape& shape, spargo::GridPoint at, int unknown) {
  for (std::size_t a = 0; a < shape.points.size(); ++a) {
    while (shape.options.periodic[a] && at[a] < 0) at[a] += shape.points[a];
    while (shape.options.periodic[a] && at[a] >= shape.points[a]) at[a] -= shape.points[a];
    if (at[a] < 0 || at[a] >= shape.points[a]) return 0;
  }
  return tag(at[0], at[1], at[2], unknown);
}

TEST_CASE("Indices and ghosts of a grid name the right points", "[ranks]") {
  const Shape shape = GENERATE(Shape{{9}, {}, 1}, Shape{{2}, {.periodic = {true}}, 3}, Shape{{1, 1}, {}, 1},
                               Shape{{7, 6}, {.unknowns = 2, .periodic = {false, true}}, 2}, Shape{{5, 4, 6}, {}, 1},
                               Shape{{6, 7, 3}, {.unknowns = 3, .periodic = {true, true, true}}, 2});
  const Grid grid(shape.points, shape.options, test::world());
  const Vector x = tags(grid);
  const std::vector<double> all = test::whole(x);
  const spargo::GhostedVector<double> ghosted(grid, shape.width);
  ghosted.gather(x);

  const GridBox box = ghosted.view().box;
  if (grid.owned().size() > 0) CHECK(box.extent(0) == grid.owned().extent(0) + 2 * shape.width);
  std::vector<double> expected;
  std::vector<double> by_index;
  for (int number = 0; number < box.size(); ++number) {
    const spargo::GridPoint at = box.point(number);
    for (int unknown = 0; unknown < grid.unknowns(); ++unknown) {
      expected.push_back(expected_at(shape, at, unknown));
      const spargo::GlobalIndex row = grid.host_map().index(at[0], at[1], at[2], unknown);
      by_index.push_back(row < 0 ? 0 : all.at(row));
    }
  }
  CHECK(by_index == expected);
  CHECK(to_host(grid.context(), values_of(ghosted.view())) == expected);

  // Summing back is the transpose: x' G' G x = |G x|^2.
  double squares = 0;
  for (const double value : expected) squares += value * value;
  squares = test::world().sum(squares);
  const Vector sums(grid.layout(), grid.context());
  ghosted.sum_into(sums);
  CHECK(std::abs(dot(x, sums) - squares) <= 1e-13 * squares);
}

TEST_CASE("A grid is cut across its long axis, or as the user says", "[ranks]") {
  const int ranks = test::world().size();
  const Grid slender({4, 120, 4}, {}, test::world());
  CHECK(slender.owned().extent(1) == 120 / ranks);
  const Grid chosen({12, 120}, {.ranks = {ranks, 1}}, test::world());
  CHECK(chosen.owned().extent(0) == 12 / ranks);
}

TEST_CASE("Coarse grids of any size stay nearly uniform and end in one point") {
  for (const bool is_periodic : {false, true}) {
    for (int n = 1; n <= 300; ++n) {
      Grid grid({n}, {.periodic = {is_periodic}});
      for (; grid.points(0) > 2; grid = grid.coarsened()) {
        const spargo::detail::GridAxis& axis = grid.axis(0);
        std::vector<int> steps;
        for (int i = is_periodic ? 0 : 1; i < axis.points(); ++i)
          steps.push_back(axis.position(i) - axis.position(i - 1));
        REQUIRE(std::ranges::max(steps) <= 2 * std::ranges::min(steps));
        REQUIRE(grid.coarsened().points(0) <= axis.points() / 2 + 1);
      }
      REQUIRE(grid.coarsened().points(0) == 1);
    }
  }
}

TEST_CASE("A grid refuses what it cannot be") {
  CHECK_THROWS_AS(Grid(std::vector<int>{}), spargo::Error);
  CHECK_THROWS_AS(Grid({2, 2, 2, 2}), spargo::Error);
  CHECK_THROWS_AS(Grid({4, 0}), spargo::Error);
  CHECK_THROWS_AS(Grid({4}, {.unknowns = 0}), spargo::Error);
  CHECK_THROWS_AS(Grid({4, 4}, {.ranks = {2, 1}}), spargo::Error);
  CHECK_THROWS_AS(Grid({4, 4}, {.ranks = {1}}), spargo::Error);
  CHECK_THROWS_AS(Grid({2000, 2000, 2000}), spargo::Error);
  CHECK_THROWS_AS(Grid({4}).view(Vector(5)), spargo::Error);
  CHECK_THROWS_AS(spargo::GhostedVector<double>(Grid({4}), -1), spargo::Error);
}

}  // namespace dense_structured_grid_tests
