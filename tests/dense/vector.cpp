#include <catch2/catch_template_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/dense/multi_vector.hpp>
#include <support/host_matrix.hpp>

namespace dense_vector_tests {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinRel;
using spargo::Vector;
using test::Complex;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class Scalar>
Complex host_dot(const std::vector<Scalar>& x, const std::vector<Scalar>& y) {
  Complex sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum += Kokkos::conj(Complex(x[i])) * Complex(y[i]);
  return sum;
}

TEMPLATE_TEST_CASE("vector updates and reductions agree with plain loops", "[dense][ranks]", float, double, Complex) {
  const int n = GENERATE(0, 2, 37, 40001);
  const auto layout = test::spread(n);
  const auto xs = test::random_vector<TestType>(n, 1);
  const auto ys = test::random_vector<TestType>(n, 2);
  const auto x = test::on_device(xs, layout);
  const auto y = test::on_device(ys, layout);
  CHECK(Kokkos::abs(Complex(dot(x, y)) - host_dot(xs, ys)) <= 1e-15 * n);
  CHECK_THAT(norm(x), WithinRel(std::sqrt(host_dot(xs, xs).real()), 1e-13));

  const auto a = test::random_number<TestType>(3, 0);
  const auto b = test::random_number<TestType>(3, 1);
  const auto error = [&](const Vector<TestType>& found, TestType of_x, TestType of_y) {
    std::vector<TestType> expected(n);
    for (int i = 0; i < n; ++i) expected[i] = of_x * xs[i] + of_y * ys[i];
    return test::relative_error(test::whole(found), expected) / spargo::epsilon<TestType>;
  };
  const Vector<TestType> z(layout);
  CHECK(error(z, 0, 0) == 0);
  combine(a, x, b, y, z);
  CHECK(error(z, a, b) < 8);
  copy(y, z);
  CHECK(error(z, 0, 1) == 0);
  axpy(a, x, z);
  CHECK(error(z, a, 1) < 8);
  axpby(a, x, b, y);
  CHECK(error(y, a, b) < 8);

  fill(z, TestType(not_a_number));
  axpby(a, x, 0, z);
  CHECK(error(z, a, 0) < 8);
}

TEST_CASE("norms neither overflow nor underflow", "[dense][ranks]") {
  const Vector<double> x(test::spread(100));
  const Vector<Complex> z(x.layout());
  for (const double size : {0.0, 1e-305, 1e-200, 1e-160, 1e-126, 1e126, 1e160, 1e200, 1e305}) {
    fill(x, -size);
    fill(z, Complex(3 * size, 4 * size));
    CHECK_THAT(norm(x), WithinRel(10 * size, 1e-14));
    CHECK_THAT(norm(z), WithinRel(50 * size, 1e-14));
  }
  const Vector<float> single(x.layout());
  for (const float size : {1e-37F, 1e38F}) {
    fill(single, size);
    CHECK_THAT(norm(single), WithinRel(10.0 * size, 1e-14));
  }
}

TEST_CASE("a change of precision scales before it rounds", "[dense]") {
  const Vector<float> single(2);
  scale(1e-100, test::on_device(std::vector{1e100, -2e100}, 2), single);
  CHECK(to_host(single) == std::vector{1.0F, -2.0F});
}

TEST_CASE("NaN and infinity are found by their global row", "[dense][ranks]") {
  std::vector<double> values(50, 1);
  CHECK(!first_non_finite(test::on_device(values, test::spread(50))));
  values[47] = std::numeric_limits<double>::infinity();
  CHECK(first_non_finite(test::on_device(values, test::spread(50))) == 47);
  CHECK(std::isinf(norm(test::on_device(values, test::spread(50)))));
  values[30] = not_a_number;
  CHECK(first_non_finite(test::on_device(values, test::spread(50))) == 30);
  CHECK(std::isnan(norm(test::on_device(values, test::spread(50)))));
}

TEST_CASE("vectors of different sizes are refused", "[dense][ranks]") {
  const Vector<double> x(test::spread(8));
  const Vector<double> y(test::spread(9));
  CHECK_THROWS_WITH(dot(x, y), ContainsSubstring("9 rows where 8"));
  CHECK_THROWS_AS(axpy(1, x, y), spargo::Error);
  CHECK_THROWS_AS(copy(x, y), spargo::Error);
  CHECK_THROWS_AS(Vector<double>(-1), spargo::Error);
  CHECK_THROWS_AS(Vector<double>(3, Kokkos::View<double*>("short", 2)), spargo::Error);
}

TEST_CASE("vectors wrap views and pointers without a copy", "[dense]") {
  const Kokkos::View<double*> view("user", 10);
  CHECK(Vector<double>(view).data() == view.data());
  fill(Vector<double>(Kokkos::subview(view, std::pair(1, 3))), 2);
  fill(Vector<double>(2, view.data() + 7), 5);
  CHECK(to_host(Vector<double>(view)) == std::vector<double>{0, 2, 2, 0, 0, 0, 0, 5, 5, 0});

  const Kokkos::View<double**, Kokkos::LayoutRight> by_rows("by_rows", 4, 3);
  CHECK_THROWS_WITH(spargo::MultiVector<double>(by_rows), ContainsSubstring("strided"));
  const Kokkos::View<double**, Kokkos::LayoutLeft> by_columns("by_columns", 4, 3);
  const spargo::MultiVector<double> V(by_columns);
  REQUIRE(V.count() == 3);
  CHECK(V[2].data() == by_columns.data() + 2 * by_columns.stride(1));
  CHECK(V[2].size() == 4);
}

TEST_CASE("vectors and their views keep each other's values alive", "[dense]") {
  const Vector<double> wrapper(Kokkos::View<double*>("temporary", 5));
  CHECK(wrapper.view().use_count() == 2);
  const auto view = test::on_device(std::vector{1.0, 2.0}, 2).view();
  CHECK(view.use_count() == 1);
  CHECK(to_host(Vector<double>(view)) == std::vector{1.0, 2.0});
}

TEMPLATE_TEST_CASE("a multivector acts as its columns do", "[dense][ranks]", double, Complex) {
  const int count = GENERATE(0, 1, 8, 19);
  constexpr int n = 2503;
  const auto layout = test::spread(n);
  const auto xs = test::random_vector<TestType>(n, 50);
  const auto coefficients = test::random_vector<TestType>(count, 51);
  spargo::MultiVector<TestType> V;
  std::vector<Complex> products;
  std::vector<TestType> sum = xs;
  for (int j = 0; j < count; ++j) {
    const auto column = test::random_vector<TestType>(n, j);
    V.push_back(test::on_device(column, layout));
    products.push_back(host_dot(column, xs));
    for (int i = 0; i < n; ++i) sum[i] -= 2.0 * coefficients[j] * column[i];
  }
  const auto x = test::on_device(xs, layout);
  const auto found = dots(V, x);
  CHECK(test::relative_error({found.begin(), found.end()}, products) < 1e-13);
  add_combination(-2, V, coefficients, x);
  CHECK(test::relative_error(test::whole(x), sum) < 1e-14);
}

TEST_CASE("a multivector refuses columns that it does not have or cannot hold", "[dense]") {
  spargo::MultiVector<double> V(5, 3);
  CHECK(V.first(2).count() == 2);
  CHECK(V.first(2)[1].data() == V[1].data());
  CHECK_THROWS_AS(V.first(4), spargo::Error);
  CHECK_THROWS_AS(V.first(-1), spargo::Error);
  CHECK_THROWS_AS(V.push_back(Vector<double>(6)), spargo::Error);
  CHECK_THROWS_AS(add_combination(1, V, {1.0}, Vector<double>(5)), spargo::Error);
}

}  // namespace dense_vector_tests
