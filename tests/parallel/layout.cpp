#include <catch2/catch_test_macros.hpp>
#include <spargo/parallel/layout.hpp>
#include <support/world.hpp>

namespace parallel_layout_tests {

using namespace spargo;

TEST_CASE("An even layout shares whole blocks, beyond 32 bits too", "[ranks]") {
  const Communicator world = test::world();
  for (const GlobalIndex blocks :
       {GlobalIndex{0}, GlobalIndex{1}, GlobalIndex{11}, GlobalIndex{700'000'000} * world.size()}) {
    const Layout layout = Layout::even(world, 3 * blocks, 3);
    CHECK(layout.size() == 3 * blocks);
    CHECK(world.sum(GlobalIndex{layout.local_size()}) == 3 * blocks);
    CHECK(layout.local_size() % 3 == 0);
    CHECK(world.max(layout.local_size()) - layout.local_size() <= 3);
    CHECK(layout == Layout::from_local_size(world, layout.local_size()));
    CHECK(layout.scaled(1, 3) == Layout::even(world, blocks));
  }
  CHECK_THROWS_AS(Layout::even(world, 10, 3), Error);
}

TEST_CASE("Ranks without rows own nothing", "[ranks]") {
  const Communicator world = test::world();
  const Layout layout = Layout::from_local_size(world, world.rank() % 2 == 1 ? 5 : 0);
  CHECK(layout.size() == world.size() / 2 * 5);
  CHECK(layout.first() == world.rank() / 2 * 5);
  for (int row = 0; row < layout.size(); ++row) {
    CHECK(layout.owner(row) == row / 5 * 2 + 1);
    CHECK(layout.owns(row) == (world.rank() == row / 5 * 2 + 1));
  }
}

TEST_CASE("A bad size on one rank is refused on all", "[ranks]") {
  const Communicator world = test::world();
  CHECK_THROWS_AS(Layout::from_local_size(world, world.rank() == 0 ? -1 : 4), Error);
  CHECK_THROWS_AS(Layout::from_local_size(world, world.rank() == 0 ? GlobalIndex{1} << 31 : 4), Error);
  CHECK(Layout(Layout::most_local_rows).local_size() == Layout::most_local_rows);
  CHECK_THROWS_AS(Layout(Layout::most_local_rows + 1), Error);
  CHECK_THROWS_AS(Layout(Layout::most_local_rows / 2 + 1).scaled(2), Error);
  CHECK_THROWS_AS(require_layout(Layout::even(world, 8), Layout::even(world, 9), "x"), Error);
}

}  // namespace parallel_layout_tests
