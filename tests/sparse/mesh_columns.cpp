#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>
#include <spargo/sparse/find_columns.hpp>
#include <support/extruded.hpp>

namespace sparse_mesh_columns_tests {

using namespace spargo;
using Catch::Matchers::ContainsSubstring;

using Chains = std::set<std::vector<int>>;

std::vector<int> from_lower_end(std::vector<int> chain) {
  if (chain.back() < chain.front()) std::ranges::reverse(chain);
  return chain;
}

/// In global node numbers.
Chains chains_of(const detail::MeshColumns<DefaultDevice>& columns, const Layout& layout) {
  const auto offsets = to_host(columns.context, columns.offsets);
  const auto places = to_host(columns.context, columns.places);
  auto nodes = to_host(columns.context, columns.nodes);
  int misplaced = 0;
  for (int node = 0; node < std::ssize(places); ++node)
    misplaced += nodes[offsets[places[node].column] + places[node].layer] == node ? 0 : 1;
  CHECK(misplaced == 0);
  for (int& node : nodes) node += static_cast<int>(layout.first());
  Chains chains;
  for (int c = 0; c < columns.count(); ++c)
    chains.insert(from_lower_end({nodes.begin() + offsets[c], nodes.begin() + offsets[c + 1]}));
  return chains;
}

Chains own_chains(const test::Strip& strip) {
  Chains chains;
  for (const auto& column : strip.columns) {
    if (strip.nodes.owns(column.front())) chains.insert(from_lower_end(column));
  }
  return chains;
}

TEST_CASE("Columns of unequal height are found, or taken as given, in any order of the rows", "[ranks]") {
  const int block_size = GENERATE(1, 3);
  const test::Strip strip(test::uneven_heights(41, 5), block_size, 0.3, test::flat);
  const auto A = strip.matrix();
  CHECK(chains_of(detail::find_columns(A, block_size), strip.nodes) == own_chains(strip));
  CHECK(chains_of(detail::given_columns(A.context(), strip.rows(), block_size, strip.map()), strip.nodes) ==
        own_chains(strip));

  const auto negated = [&] {
    test::Strip copy = strip;
    copy.A.scale(-1e-40);
    return copy.matrix();
  }();
  CHECK(chains_of(detail::find_columns(negated, block_size), strip.nodes) == own_chains(strip));
}

TEST_CASE("A thick layer among thin ones does not lead a column astray") {
  const test::Strip strip(std::vector(30, 9), 1, 0, [](int layer) { return layer % 3 == 1 ? 0.05 : 0.01; });
  CHECK(chains_of(detail::find_columns(strip.matrix(), 1), strip.nodes) == own_chains(strip));
}

TEST_CASE("The nodes of a ring, or of too long a chain, stay alone") {
  auto A = test::laplacian_1d(12);
  CHECK(detail::find_columns(test::on_device(A), 1, 12).count() == 1);
  CHECK(detail::find_columns(test::on_device(A), 1, 11).count() == 12);
  A(0, 11) = A(11, 0) = -1;
  CHECK(detail::find_columns(test::on_device(A), 1).count() == 12);
}

TEST_CASE("The sample of lines is the same on any number of ranks", "[ranks]") {
  const auto sample = [](const test::HostMatrix<>& A) {
    const auto shared = detail::sample_lines(test::on_device(A), 1);
    const auto alone = detail::sample_lines(test::on_device(A, A.size(), A.size()), 1);
    CHECK(shared.share == alone.share);
    CHECK(shared.anisotropy == alone.anisotropy);
    return shared;
  };
  CHECK(sample(test::Strip(test::uneven_heights(60, 12), 1, 0, test::flat).A).shows_lines());
  CHECK_FALSE(sample(test::laplacian_2d(30)).shows_lines());
  CHECK_FALSE(sample(test::HostMatrix<>(0)).shows_lines());
}

TEST_CASE("The regular orders give their columns") {
  const Context<> context;
  const auto chains = [&](NodeOrder order) {
    return chains_of(detail::given_columns(context, 6, 1, regular_columns(6, 3, order)), 6);
  };
  CHECK(chains(NodeOrder::by_column) == Chains{{0, 1, 2}, {3, 4, 5}});
  CHECK(chains(NodeOrder::by_layer) == Chains{{0, 2, 4}, {1, 3, 5}});
}

TEST_CASE("Wrong column maps are refused") {
  const Context<> context;
  CHECK_THROWS_WITH(regular_columns(7, 3), ContainsSubstring("not whole columns of 3"));
  CHECK_THROWS_WITH(regular_columns(7, 0), ContainsSubstring("not whole columns of 0"));
  auto map = regular_columns(6, 3);
  CHECK_THROWS_WITH(detail::given_columns(context, 6, 2, map), ContainsSubstring("3 nodes need as many"));
  map.layer = to_device(context, "layer", std::vector{0, 1, 2, 0, 7, 7});
  CHECK_THROWS_WITH(detail::given_columns(context, 6, 1, map), ContainsSubstring("node 4 shares layer 7 of column 1"));
}

}  // namespace sparse_mesh_columns_tests
