#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <mpi/transports.hpp>
#include <numeric>
#include <spargo/core/hash.hpp>
#include <spargo/parallel/halo.hpp>
#include <vector>

namespace parallel_star_forest_tests {

using namespace spargo;
using Catch::Matchers::ContainsSubstring;

constexpr int root_count = 7;

/// Random leaves, some on their root's rank and many sharing a root. Rank 2 has neither leaves nor wanted roots.
std::vector<Root> leaves_of(int rank, int ranks, int seed) {
  std::vector<Root> roots;
  for (int leaf = 0; rank != 2 && leaf < 30; ++leaf) {
    const auto pick = static_cast<int>(uniform(seed, 100 * rank + leaf) * ranks * root_count);
    if (pick / root_count != 2) roots.push_back({pick / root_count, pick % root_count});
  }
  return roots;
}

std::vector<int> numbered(int rank, std::size_t size) {
  std::vector<int> values(size);
  std::iota(values.begin(), values.end(), 100 * rank);
  return values;
}

std::vector<int> mirrored(const std::vector<Root>& roots) {
  std::vector<int> values;
  values.reserve(roots.size());
  for (const auto [rank, index] : roots) values.push_back(100 * rank + static_cast<int>(index));
  return values;
}

TEST_CASE("Two star forests broadcast at the same time", "[ranks]") {
  const Context<> context;
  for (const Communicator& world : test::worlds()) {
    const std::vector<Root> first = leaves_of(world.rank(), world.size(), 1);
    const std::vector<Root> second = leaves_of(world.rank(), world.size(), 2);
    const StarForest<> a(world, first, context);
    const StarForest<> b(world, second, context);
    const auto roots = to_device(context, "roots", numbered(world.rank(), root_count));
    for (int round = 0; round < 3; ++round) {
      const auto a_leaves = filled(context, "leaves", std::ssize(first), -1);
      const auto b_leaves = filled(context, "leaves", std::ssize(second), -1);
      a.broadcast_begin(roots.data());
      b.broadcast_begin(roots.data());
      b.broadcast_end(b_leaves.data());
      a.broadcast_end(a_leaves.data());
      CHECK(to_host(context, a_leaves) == mirrored(first));
      CHECK(to_host(context, b_leaves) == mirrored(second));
    }
  }
}

TEST_CASE("A star forest joins leaves to their roots in the order of the ranks", "[ranks]") {
  const Context<> context;
  for (const Communicator& world : test::worlds()) {
    std::vector<int> sums(root_count, 1);
    std::vector<int> last(root_count, 1);
    for (int rank = 0; rank < world.size(); ++rank) {
      int value = 100 * rank;
      for (const Root& root : leaves_of(rank, world.size(), 3)) {
        if (root.rank == world.rank()) sums[root.index] += last[root.index] = value;
        ++value;
      }
    }
    const std::vector<Root> own = leaves_of(world.rank(), world.size(), 3);
    const StarForest<> forest(world, own, context);
    const auto leaves = to_device(context, "leaves", numbered(world.rank(), own.size()));
    const auto roots = filled(context, "roots", root_count, 1);
    forest.reduce(leaves.data(), roots.data());
    CHECK(to_host(context, roots) == sums);
    forest.reduce(leaves.data(), roots.data(), Replace{});
    CHECK(to_host(context, roots) == last);
  }
}

TEST_CASE("A halo sorts its ghosts and fills them, also with empty ranks", "[ranks]") {
  const Context<> context;
  for (const Communicator& world : test::worlds()) {
    const Layout layout = Layout::from_local_size(world, world.rank() == 1 ? 0 : 6);
    const GlobalIndex end = layout.size() - 1;
    const Halo<> halo(layout, {end, 3, 0, end, 3}, context);
    std::vector<int> expected(layout.local_size());
    std::iota(expected.begin(), expected.end(), static_cast<int>(layout.first()));
    std::vector<int> owned = expected;
    for (const GlobalIndex index : {GlobalIndex{0}, GlobalIndex{3}, end}) {
      if (!layout.owns(index)) expected.push_back(static_cast<int>(index));
    }
    owned.resize(halo.size(), -1);
    const auto values = to_device(context, "values", owned);
    halo.exchange(values);
    CHECK(to_host(context, values) == expected);
    for (int i = 0; i < halo.size(); ++i) {
      CHECK(halo.host_map().global(i) == expected.at(i));
      CHECK(halo.host_map().local(expected.at(i)) == i);
    }
  }
}

TEST_CASE("A bad root or ghost on one rank is an error on all", "[ranks]") {
  const Communicator world = test::world();
  const bool is_last = world.rank() == world.size() - 1;
  CHECK_THROWS_WITH(StarForest<>(world, {{is_last ? 9 : 0, 0}}), ContainsSubstring("of rank 9"));
  CHECK_THROWS_WITH(Halo<>(Layout::even(world, 8), {is_last ? 8 : 7}), ContainsSubstring("index 8 is outside"));
}

}  // namespace parallel_star_forest_tests
