#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/sparse/kokkos_kernels.hpp>

#include "reference.hpp"

namespace sparse_crs_matrix_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::CrsMatrix;
using test::stored;

TEST_CASE("a matrix wraps views and pointers without a copy", "[sparse]") {
  const auto expected = test::laplacian_1d(5);
  const auto source = test::on_device(expected, 5, 5);
  const Kokkos::View<const int*> offsets = source.offsets().view();
  const Kokkos::View<int*> indices = source.indices().view();
  const Kokkos::View<double*> values = source.values().view();
  for (const auto& A : {CrsMatrix<double>(5, 5, offsets, indices, values),
                        CrsMatrix<double>(5, 5, 13, offsets.data(), indices.data(), values.data())}) {
    CHECK(A.offsets().data() == offsets.data());
    CHECK(A.indices().data() == indices.data());
    CHECK(A.values().data() == values.data());
    CHECK(test::matrix_error(A, expected) == 0);
  }
}

TEST_CASE("Kokkos Kernels matrices go both ways and outlive their wrappers", "[sparse]") {
  const auto expected = test::random_matrix(7, 9, test::short_row);
  const auto first = to_kokkos_kernels(test::on_device<int, std::size_t>(expected, 7, 9));
  CHECK(first.numRows() == 7);
  CHECK(first.numCols() == 9);
  CHECK(first.values.use_count() == 1);
  const auto A = spargo::from_kokkos_kernels(first);
  CHECK(A.values().data() == first.values.data());
  CHECK(A.indices().data() == first.graph.entries.data());
  CHECK(A.offsets().data() == first.graph.row_map.data());

  const auto survivor = to_kokkos_kernels(
      spargo::from_kokkos_kernels(to_kokkos_kernels(test::on_device<int, std::size_t>(expected, 7, 9))));
  REQUIRE(survivor.graph.row_map.use_count() == 1);
  REQUIRE(survivor.graph.entries.use_count() == 1);
  CHECK(test::matrix_error(spargo::from_kokkos_kernels(survivor), expected) == 0);
  CHECK(spargo::from_kokkos_kernels(std::remove_const_t<decltype(first)>()).rows() == 0);
}

TEST_CASE("damaged rows are refused by name", "[sparse]") {
  CHECK_THROWS_WITH(stored(2, 6, {0, 1, 3}, {0, 5, 6}, {1, 1, 1}), ContainsSubstring("entry 2 (row 1) has column 6"));
  CHECK_THROWS_WITH(stored(2, 6, {0, 0, 2}, {-1, 5}, {1, 1}), ContainsSubstring("entry 0 (row 1) has column -1"));
  CHECK_THROWS_WITH(stored(3, 6, {0, 9, 1, 2}, {0, 1}, {1, 1}), ContainsSubstring("row 1 ends before"));
  CHECK_THROWS_WITH(stored(2, 6, {1, 2, 3}, {1, 2}, {1, 1}), ContainsSubstring("from 1 to 3"));
  CHECK_THROWS_WITH(stored(2, 6, {0, 2}, {1, 2}, {1, 1}), ContainsSubstring("need 3 offsets"));
  CHECK_THROWS_WITH(stored(1, 6, {0, 2}, {1, 2}, {1}), ContainsSubstring("1 values were given for 2"));
}

TEST_CASE("a stray column on one rank is an error on all", "[sparse][ranks]") {
  auto A = test::laplacian_1d(6);
  A(5, 6) = 1;
  CHECK_THROWS_WITH(test::on_device(A), ContainsSubstring("(row 5) has column 6"));
}

TEST_CASE("products refuse unfit vectors", "[sparse][ranks]") {
  const auto A = test::on_device(test::laplacian_1d(6));
  const spargo::Vector<double> x(A.row_layout());
  const spargo::Vector<double> longer(test::spread(7));
  CHECK_THROWS_AS(A.apply(longer, x), spargo::Error);
  CHECK_THROWS_AS(A.apply(x, longer), spargo::Error);
  CHECK_THROWS_WITH(A.apply(x, x), ContainsSubstring("overwrite"));
}

TEST_CASE("a product onto its operand is refused by ranks without rows too", "[sparse][ranks]") {
  const auto rows = test::split(test::Split::one_rank, 6);
  const spargo::Vector<double> x(rows);
  CHECK_THROWS_WITH(test::on_device(test::laplacian_1d(6), rows, rows).apply(x, x), ContainsSubstring("overwrite"));
}

}  // namespace sparse_crs_matrix_tests
