#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/sparse/connectivity.hpp>
#include <support/host_matrix.hpp>

namespace sparse_connectivity_tests {

using namespace spargo;

template <class T>
std::vector<T> own_part(const std::vector<T>& all, const Layout& layout) {
  return {all.begin() + layout.first(), all.begin() + layout.first() + layout.local_size()};
}

template <class T>
Array<T> shared(const std::vector<T>& all, const Layout& layout) {
  return to_device(Context<>(), "part", own_part(all, layout));
}

/// Which vertices reach an anchor without passing through `removed`.
std::vector<int> reach_anchor(const test::HostMatrix<>& graph, std::vector<int> reached, int removed) {
  if (removed >= 0) reached[removed] = 0;
  for (int round = 0; round < graph.size(); ++round) {
    for (int i = 0; i < graph.size(); ++i) {
      for (const auto& entry : graph.rows[i]) reached[i] |= i != removed ? reached[entry.first] : 0;
    }
  }
  return reached;
}

TEST_CASE("Loose parts agree with removing each node in turn", "[ranks]") {
  const int seed = GENERATE(range(0, 20));
  constexpr int n = 30;
  test::HostMatrix<> graph(n);
  for (int k = 0; k < 20 + seed; ++k) {
    const auto i = static_cast<int>(n * uniform(seed, 2 * k));
    const auto j = static_cast<int>(n * uniform(seed, 2 * k + 1));
    graph(i, j) = graph(j, i) = -1;
  }
  std::vector<int> anchors(n);
  for (int k = 0; k < seed % 5; ++k) anchors[7 * k] = 1;

  std::vector<Attachment> expected;
  for (const int held : reach_anchor(graph, anchors, -1))
    expected.push_back(held != 0 ? Attachment::firm : Attachment::island);
  for (int removed = 0; removed < n; ++removed) {
    const auto held = reach_anchor(graph, anchors, removed);
    for (int i = 0; i < n; ++i) {
      if (i != removed && held[i] == 0 && expected[i] == Attachment::firm) expected[i] = Attachment::hinged;
    }
  }
  const auto A = test::on_device(graph);
  CHECK(find_loose_parts(A, shared(anchors, A.row_layout())).attachment == own_part(expected, A.row_layout()));
}

TEST_CASE("A part that hangs from one column is hinged, though no single node holds it", "[ranks]") {
  // Columns 0, 1 and 2 form a triangle with two anchors. 3 and 4 hang from 2; 5 and 6 are an island, and so is 7.
  constexpr int columns = 8;
  constexpr int block_size = 2;
  test::HostMatrix<> whole(2 * columns * block_size);
  const auto join = [&](int c, int d, double value) {
    for (int k = 0; k < 4; ++k)
      whole((k / 2 * columns + c) * block_size, (k % 2 * columns + d) * block_size + 1) = value;
  };
  for (const auto& [c, d] : {std::pair{0, 1}, {1, 2}, {2, 0}, {2, 3}, {3, 4}, {4, 2}, {5, 6}}) join(c, d, -1);
  join(7, 7, 1);
  join(7, 0, 0);
  const Layout rows = test::spread(whole.size(), block_size);
  const Layout nodes = rows.scaled(1, block_size);
  const auto A = test::on_device(whole, rows, rows);
  std::vector<int> anchors(2 * columns);
  anchors[0] = anchors[1] = 1;

  const std::vector<GlobalIndex> names = {10, 11, 12, 13, 14, 15, 16, 17, 10, 11, 12, 13, 14, 15, 16, 17};
  const auto parts = find_loose_parts(A, shared(anchors, nodes), {block_size, ColumnMap<>{shared(names, nodes), {}}});
  CHECK(parts.islands == 2);
  CHECK(parts.hinged_parts == 1);
  CHECK(parts.part == own_part<GlobalIndex>({-1, -1, -1, 13, 13, 15, 15, 17, -1, -1, -1, 13, 13, 15, 15, 17}, nodes));

  const auto by_node = find_loose_parts(A, shared(anchors, nodes), {block_size});
  CHECK(by_node.islands == 2);
  CHECK(by_node.hinged_parts == 0);
  CHECK_THROWS_WITH(find_loose_parts(A, shared(anchors, nodes)), Catch::Matchers::ContainsSubstring("anchor flags"));
}

}  // namespace sparse_connectivity_tests
