#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <spargo/sparse/block_product.hpp>
#include <support/host_matrix.hpp>

namespace sparse_block_product_tests {

namespace detail = spargo::detail;
using test::HostMatrix;

/// Node i has i % 4 blocks.
HostMatrix<> random_blocks(int rows, int columns, detail::BlockShape shape) {
  HostMatrix<> A(rows * shape.rows, columns * shape.columns);
  for (int i = 0; i < A.size(); ++i) {
    const int node = i / shape.rows;
    for (int e = 0; e < node % 4 * shape.columns; ++e) {
      const int j = (7 * node + 5 * (e / shape.columns)) % columns * shape.columns + e % shape.columns;
      A(i, j) = test::random_number(i, j);
    }
  }
  return A;
}

spargo::CrsMatrix<double> local(const HostMatrix<>& A) { return test::on_device(A, A.size(), A.columns); }

TEST_CASE("both kernels of the block product agree with two products on the host", "[sparse]") {
  const detail::BlockShape left{GENERATE(3, 6), GENERATE(1, 3, 6)};
  const detail::BlockShape right{left.columns, 6};
  const detail::BlockShape shape{left.rows, 6};
  const HostMatrix<> A = random_blocks(50, 43, left);
  const HostMatrix<> B = random_blocks(43, 23, right);
  const auto a_nodes = local(random_blocks(50, 43, {})).pattern();
  const auto b_nodes = local(random_blocks(43, 23, {})).pattern();
  const auto nodes = detail::narrow_product_pattern(a_nodes, b_nodes);
  const auto a_matrix = local(A);
  const auto b_matrix = local(B);
  const auto a = detail::block_rows(a_nodes, a_matrix.values().data(), left);
  const auto b = detail::block_rows(b_nodes, b_matrix.values().data(), right);

  const spargo::CrsMatrix<double> C(detail::expand_pattern<int, int>(nodes, shape));
  const auto c = detail::block_rows(nodes, C.values().data(), shape);
  const bool gathers = GENERATE(false, true);
  const auto rows = entry_rows(nodes);
  for (const detail::Band inner : {detail::Band{0, 17}, detail::Band{17, 43}}) {
    if (gathers) {
      detail::gather_block_product<double>(nodes.context, a, b, c, rows.data(), detail::whole_band(nodes), inner);
    } else {
      detail::BlockProduct<double, spargo::DefaultDevice, int, int>(nodes).multiply(a, b, c, detail::whole_band(nodes),
                                                                                    inner);
    }
  }
  const std::vector<double> x = test::random_vector(B.columns);
  const spargo::Vector<double> y(A.size());
  C.apply(test::on_device(x, B.columns), y);
  CHECK(test::relative_error(to_host(y), A * (B * x)) < 1e-14);
}

}  // namespace sparse_block_product_tests
