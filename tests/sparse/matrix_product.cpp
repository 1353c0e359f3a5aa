#include <catch2/catch_template_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/sparse/matrix_product.hpp>
#include <spargo/sparse/transpose.hpp>

#include "reference.hpp"

namespace sparse_matrix_product_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::Conjugate;
using test::Complex;
using test::HostMatrix;
using test::matrix_error;
using test::random_matrix;
using test::short_row;
using test::Split;

template <class Scalar>
HostMatrix<Scalar> host_transpose(const HostMatrix<Scalar>& A, Conjugate mode = Conjugate::no) {
  HostMatrix<Scalar> result(A.columns, A.size());
  for (int i = 0; i < A.size(); ++i) {
    for (const auto& [j, value] : A.rows[i]) result(j, i) = mode == Conjugate::yes ? spargo::conjugate(value) : value;
  }
  return result;
}

template <class Scalar>
HostMatrix<Scalar> host_product(const HostMatrix<Scalar>& A, const HostMatrix<Scalar>& B) {
  HostMatrix<Scalar> result(A.size(), B.columns);
  for (int i = 0; i < A.size(); ++i) {
    for (const auto& [k, a] : A.rows[i]) {
      for (const auto& [j, b] : B.rows[k]) result(i, j) += a * b;
    }
  }
  return result;
}

template <class Scalar>
void change_values(HostMatrix<Scalar>& A) {
  for (int i = 0; i < A.size(); ++i) A.scale_row(i, test::random_number<Scalar>(9, i));
}

template <class Index = int, class Scalar>
void check_transpose(HostMatrix<Scalar> A, Split split, Conjugate mode) {
  const auto rows = test::split(split, A.size());
  const auto upload = [&] { return test::on_device<Index>(A, rows, test::spread(A.columns)); };
  const spargo::Transposer transposer(upload(), mode);
  const auto result = transposer.transpose(upload());
  CHECK(matrix_error(result, host_transpose(A, mode)) == 0);
  change_values(A);
  transposer.transpose(upload(), result);
  CHECK(matrix_error(result, host_transpose(A, mode)) == 0);
}

template <class Index = int, class Scalar>
void check_product(HostMatrix<Scalar> A, HostMatrix<Scalar> B, Split split) {
  const auto inner = test::split(split, B.size());
  const auto left = [&] { return test::on_device<Index>(A, test::spread(A.size()), inner); };
  const auto right = [&] { return test::on_device<Index>(B, inner, test::split(split, B.columns)); };
  spargo::MatrixProduct product(left(), right());
  CHECK(matrix_error(product.result(), host_product(A, B)) <= test::rounding<Scalar>);
  change_values(A);
  change_values(B);
  const auto expected = host_product(A, B);
  const auto& C = product.update(left(), right());
  CHECK(matrix_error(C, expected) <= test::rounding<Scalar>);

  const auto x = test::random_vector<Scalar>(B.columns);
  const spargo::Vector<Scalar> y(C.row_layout());
  C.apply(test::on_device(x, C.column_layout()), y);
  CHECK(test::relative_error(test::whole(y), expected * x) <= test::rounding<Scalar>);
}

TEMPLATE_TEST_CASE("transposes agree with the definition", "[sparse][ranks]", double, Complex) {
  const Split split = GENERATE(Split::even, Split::one_rank, Split::lopsided);
  const Conjugate mode = GENERATE(Conjugate::no, Conjugate::yes);
  check_transpose(HostMatrix<TestType>(0), split, mode);
  check_transpose(HostMatrix<TestType>(5, 3), split, mode);
  check_transpose(random_matrix<TestType>(50, 700, short_row), split, mode);
  check_transpose(random_matrix<TestType>(4000, 11, short_row), split, mode);
}

TEMPLATE_TEST_CASE("sparse products agree with the definition", "[sparse][ranks]", float, double, Complex) {
  using Host = HostMatrix<TestType>;
  const Split split = GENERATE(Split::even, Split::one_rank, Split::lopsided);
  check_product(Host(0), Host(0), split);
  check_product(Host(4, 0), Host(0, 5), split);
  check_product(random_matrix<TestType>(9, 9, short_row), Host(9), split);
  check_product(test::laplacian_2d<TestType>(16), test::laplacian_2d<TestType>(16), split);
  check_product(random_matrix<TestType>(300, 70, short_row), random_matrix<TestType>(70, 500, short_row, 2), split);
}

TEST_CASE("a product copes with rows far longer than the rest", "[sparse][ranks]") {
  const auto three_long = [](int i) { return i == 1 || i == 2777 || i == 4999 ? 900 : 1; };
  const auto two_long = [](int i) { return i == 5 || i == 601 ? 6000 : 12; };
  check_product(random_matrix(5000, 1000, three_long), random_matrix(1000, 20000, two_long, 2), Split::even);

  const auto alternating = [](int i) { return i % 2 == 1 ? 12 : 0; };  // a sample of every other row sees nothing
  check_product(random_matrix(8192, 300, alternating), random_matrix(300, 300, short_row, 2), Split::even);
}

TEST_CASE("transposes and products take 64-bit indices", "[sparse][ranks]") {
  const auto A = random_matrix(200, 200, short_row);
  check_transpose<std::int64_t>(A, Split::even, Conjugate::no);
  check_product<std::int64_t>(A, A, Split::even);
}

TEST_CASE("unsorted and repeated columns multiply as their sums do", "[sparse]") {
  const auto A = test::stored(2, 2, {0, 3, 5}, {1, 0, 1, 1, 0}, {1, 2, 3, 5, 7});
  HostMatrix<> sums(2);
  sums.rows = {{{0, 2}, {1, 4}}, {{0, 7}, {1, 5}}};
  CHECK(matrix_error(multiply(A, A), host_product(sums, sums)) == 0);
  CHECK(matrix_error(multiply(transpose(A), A), host_product(host_transpose(sums), sums)) == 0);
}

TEST_CASE("a product repeats bit for bit", "[sparse][ranks]") {
  const auto A = test::on_device(random_matrix(2000, 60, short_row));
  const auto run = [&] { return to_host(A.context(), multiply(transpose(A), A).values()); };
  const std::vector<double> first = run();
  for (int repeat = 0; repeat < 5; ++repeat) CHECK(run() == first);
}

TEST_CASE("a product too large for its offsets is refused before it is allocated", "[sparse]") {
  HostMatrix<> ones(50000, 1);
  for (auto& row : ones.rows) row[0] = 1;
  const auto A = test::on_device(ones, 50000, 1);
  CHECK_THROWS_WITH(multiply(A, transpose(A)), ContainsSubstring("overflow"));
  CHECK(A.context().pool()->bytes_held() < 16 << 20);
}

TEST_CASE("numeric phases refuse other patterns", "[sparse][ranks]") {
  auto changed = test::laplacian_1d(8);
  const auto A = test::on_device(changed);
  changed.rows[7].erase(6);
  changed(7, 5) = 1;
  const auto B = test::on_device(changed);
  spargo::MatrixProduct product(A, A);
  CHECK_THROWS_WITH(product.update(B, A), ContainsSubstring("pattern"));
  CHECK_THROWS_WITH(product.update(A, B), ContainsSubstring("pattern"));
  const spargo::Transposer transposer(A);
  CHECK_THROWS_WITH(transposer.transpose(B), ContainsSubstring("pattern"));
  CHECK_THROWS_WITH(transposer.transpose(A, B), ContainsSubstring("one that it returned"));
  CHECK_THROWS_WITH(multiply(A, test::on_device(test::laplacian_1d(9))), ContainsSubstring("9 rows where 8"));
}

TEST_CASE("numeric phases refuse to overwrite their own input", "[sparse]") {
  HostMatrix<> full(2);
  full.rows = {{{0, 1}, {1, 2}}, {{0, 3}, {1, 4}}};
  const auto A = test::on_device(full, 2, 2);
  const spargo::Transposer transposer(A);
  const auto transposed = transposer.transpose(A);
  CHECK_THROWS_WITH(transposer.transpose(transposed, transposed), ContainsSubstring("overwrite"));
  spargo::MatrixProduct product(A, A);
  CHECK_THROWS_WITH(product.update(product.result(), A), ContainsSubstring("overwrite"));
  CHECK_THROWS_WITH(product.update(A, product.result()), ContainsSubstring("overwrite"));
}

}  // namespace sparse_matrix_product_tests
