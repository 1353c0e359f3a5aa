#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/sparse/row_summary.hpp>

#include "reference.hpp"

namespace sparse_row_summary_tests {

using Catch::Matchers::WithinRel;
using test::Complex;
using test::HostMatrix;

template <class Scalar>
spargo::MatrixTraits traits_of(const HostMatrix<Scalar>& A) {
  return summarize(test::on_device(A)).traits;
}

TEST_CASE("the traits of a Laplacian do not depend on its scale", "[sparse][ranks]") {
  const double scale = GENERATE(1.0, -1.0, 1e-100, 1e100, 1e-300, 1e300);
  CAPTURE(scale);
  auto A = test::laplacian_1d(50);
  A.scale(scale);
  const spargo::MatrixTraits traits = traits_of(A);
  CHECK(!traits.non_finite_row);
  CHECK(!traits.zero_diagonal_row);
  CHECK(traits.is_hermitian);
  CHECK(traits.has_one_sign);
  CHECK(!traits.has_zero_row_sums);
  CHECK_THAT(traits.dominance, WithinRel(1, 1e-14));
  CHECK_THAT(traits.contrast, WithinRel(4.0 / 3, 1e-14));
  CHECK(std::abs(std::log2(traits.typical_norm / std::abs(4 * scale))) <= 1);

  A(0, 0) = A(49, 49) = scale;
  CHECK(traits_of(A).has_zero_row_sums);
  A(20, 20) *= -1;
  CHECK(!traits_of(A).has_one_sign);
}

TEST_CASE("one entry is enough to break symmetry", "[sparse][ranks]") {
  const auto symmetric = test::laplacian_2d(5);
  for (int i = 0; i < symmetric.size(); ++i) {
    for (const int j : {0, 1, 12, 24}) {
      CAPTURE(i, j);
      auto A = symmetric;
      A(i, j) += 1e-4;
      CHECK(traits_of(A).is_hermitian == (i == j));
    }
  }
}

TEST_CASE("Hermitian is not complex symmetric", "[sparse][ranks]") {
  auto A = test::laplacian_1d<Complex>(9);
  A(1, 7) = A(7, 1) = Complex(1, 2);
  CHECK(!traits_of(A).is_hermitian);
  A(7, 1) = Complex(1, -2);
  CHECK(traits_of(A).is_hermitian);
  for (const int i : {0, 4}) {
    auto B = A;
    B(i, i) = Complex(2, 1);
    CHECK(!traits_of(B).is_hermitian);
  }
  A(1, 7) = Complex(2, 1);  // a_17 - conj(a_71) = 1 - i, whose parts must not cancel
  CHECK(!traits_of(A).is_hermitian);
  A(1, 7) = Complex(2, 3);
  CHECK(!traits_of(A).is_hermitian);
}

TEST_CASE("penalty rows do not hide that a matrix is not symmetric", "[sparse][ranks]") {
  auto A = test::laplacian_1d(20);
  A(0, 0) = A(19, 19) = 1e30;
  CHECK(traits_of(A).is_hermitian);
  CHECK(traits_of(A).contrast == 1);
  A(5, 6) = -2;
  CHECK(!traits_of(A).is_hermitian);
}

TEST_CASE("the first faulty row is named by its global index", "[sparse][ranks]") {
  auto A = test::laplacian_1d(40);
  A(38, 38) = 0;
  A.rows[25].erase(25);
  CHECK(traits_of(A).zero_diagonal_row == 25);
  CHECK(traits_of(A).dominance > 1e15);
  A(39, 39) = std::numeric_limits<double>::infinity();
  CHECK(traits_of(A).non_finite_row == 39);
  A(31, 30) = std::nan("");
  CHECK_THROWS_WITH(require_finite(traits_of(A)), Catch::Matchers::ContainsSubstring("row 31"));
  CHECK_NOTHROW(require_finite(traits_of(HostMatrix<>(0))));
}

TEST_CASE("each row reports its signed absolute sum and its strongest coupling", "[sparse]") {
  const auto A = test::stored(3, 3, {0, 4, 7, 9}, {2, 0, 1, 0, 0, 1, 2, 2, 0}, {3, 5, -2, -1, -4, -6, 1, 10, -1});
  const auto summary = summarize(A);
  CHECK(to_host(A.context(), summary.l1_diagonal) == std::vector<double>{9, -11, 11});
  CHECK(to_host(A.context(), summary.coupling) == std::vector<double>{2, 1, std::numeric_limits<double>::infinity()});
}

}  // namespace sparse_row_summary_tests
