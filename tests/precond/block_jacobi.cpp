#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/precond/block_jacobi.hpp>
#include <support/host_matrix.hpp>

namespace precond_block_jacobi_tests {

using Catch::Matchers::ContainsSubstring;
using test::Complex;

TEST_CASE("block Jacobi solves with the diagonal blocks, whatever their diagonals and scales", "[precond][ranks]") {
  const int size = GENERATE(2, 3, 7);
  const int n = 5 * size;
  test::HostMatrix<Complex> blocks(n);
  for (int i = 0; i < n; ++i) {
    for (int j = i - i % size; j < i - i % size + size; ++j) {
      if (j != i) blocks(i, j) = test::random_number<Complex>(i, j) * (i % 2 == 0 ? 1e-40 : 1.0);
    }
  }
  const test::Layout layout = test::spread(n, size);
  const auto with_couplings = [&] {
    test::HostMatrix<Complex> A = blocks;
    for (int i = 0; i < n; ++i) A(i, (i + size) % n) = 5;
    return test::on_device(A, layout, layout);
  };
  const auto x = test::random_vector<Complex>(n);
  const spargo::Vector<Complex> z(layout);
  spargo::BlockJacobi jacobi(with_couplings(), size);
  jacobi.apply(test::on_device(blocks * x, layout), z);
  CHECK(test::relative_error(test::whole(z), x) < 1e-13);

  blocks.scale(1000);
  jacobi.update(with_couplings());
  jacobi.apply(test::on_device(blocks * x, layout), z);
  CHECK(test::relative_error(test::whole(z), x) < 1e-13);
}

TEST_CASE("block Jacobi names a singular block on every rank", "[precond][ranks]") {
  test::HostMatrix<> A = test::laplacian_1d(8);
  A(6, 6) = A(7, 7) = 1;
  const auto matrix = test::on_device(A, test::spread(8, 2), test::spread(8, 2));
  CHECK_THROWS_WITH(spargo::BlockJacobi(matrix, 2), ContainsSubstring("global row 6"));
  CHECK_THROWS_WITH(spargo::BlockJacobi(matrix, 3), ContainsSubstring("whole blocks"));
  CHECK_THROWS_WITH(spargo::BlockJacobi(matrix, 0), ContainsSubstring("whole blocks"));
}

}  // namespace precond_block_jacobi_tests
