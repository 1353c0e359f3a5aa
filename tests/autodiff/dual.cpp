#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <cmath>
#include <limits>
#include <spargo/autodiff/functions.hpp>
#include <type_traits>

namespace autodiff_dual_tests {

using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Dual2 = spargo::Dual<double, 2>;
using SecondOrder = spargo::Dual<Dual2, 2>;

/// Compares first and second derivatives with central differences of the same function of plain numbers.
template <class Function>
void check_derivatives(const char* name, const Function& f, double x = 0.3, double y = 0.8) {
  INFO(name);
  constexpr double h = 1e-4;
  const Dual2 first = f(Dual2::variable(x, 0), Dual2::variable(y, 1));
  CHECK_THAT(first.value, WithinRel(f(x, y), 1e-15));
  CHECK_THAT(first.derivative[0], WithinAbs((f(x + 1e-6, y) - f(x - 1e-6, y)) / 2e-6, 1e-8));
  CHECK_THAT(first.derivative[1], WithinAbs((f(x, y + 1e-6) - f(x, y - 1e-6)) / 2e-6, 1e-8));
  const SecondOrder second =
      f(SecondOrder::variable(Dual2::variable(x, 0), 0), SecondOrder::variable(Dual2::variable(y, 1), 1));
  const double mixed = (f(x + h, y + h) - f(x + h, y - h) - f(x - h, y + h) + f(x - h, y - h)) / (4 * h * h);
  CHECK_THAT(second.derivative[0].derivative[1], WithinAbs(mixed, 1e-4));
}

#define SPARGO_CHECK_DERIVATIVES(...) \
  check_derivatives(#__VA_ARGS__, []<class T>(const T& x, const T& y) -> T { return __VA_ARGS__; })

TEST_CASE("Dual arithmetic and functions match finite differences") {
  using namespace spargo;
  SPARGO_CHECK_DERIVATIVES(x * y - x / y + (-x) * (+y));
  SPARGO_CHECK_DERIVATIVES((2 + x) * (y + 0.5) + (1 - x) * (y - 3) + 2 / (x * y) + x * y / 4 + 3 * x * 0.5F);
  SPARGO_CHECK_DERIVATIVES(sqrt(x + y) + cbrt(x - y) + abs(x * y - 1) + 2 * abs(x * y));
  SPARGO_CHECK_DERIVATIVES(exp(x * y) + expm1(x - y) + erf(x + y));
  SPARGO_CHECK_DERIVATIVES(log(x + y) + log1p(x * y) + log2(y - x) + log10(x + 2 * y));
  SPARGO_CHECK_DERIVATIVES(sin(x * y) + cos(x + y) + tan(x - y));
  SPARGO_CHECK_DERIVATIVES(asin(x * y) + acos(x - y) + atan(x + y));
  SPARGO_CHECK_DERIVATIVES(sinh(x * y) + cosh(x + y) + tanh(x - y));
  SPARGO_CHECK_DERIVATIVES(asinh(x * y) + acosh(1 + x + y) + atanh(x - y));
  SPARGO_CHECK_DERIVATIVES(pow(x, y) + pow(x - y, 3) + pow(x + y, -1.0 / 3) + pow(2, x * y));
  SPARGO_CHECK_DERIVATIVES(hypot(x, y) + hypot(x * y, 2) + atan2(x, -y) + atan2(1.5, x * y));
  SPARGO_CHECK_DERIVATIVES(max(x, y) * min(x, y) + max(x * y, 0) + 2 * min(x * y, 0.1));
  SPARGO_CHECK_DERIVATIVES(smooth_abs(x - y, 0.1) + smooth_max(x, y, 0.3) + 2 * smooth_min(0.5, x * y, 0.2));
}

TEST_CASE("A user's function gets its derivative from the chain rule") {
  const auto bessel = [](const auto& x) {
    const double v = spargo::value_of(x);
    return spargo::chain_rule(std::cyl_bessel_j(0, v), x, -std::cyl_bessel_j(1, v));
  };
  CHECK(bessel(0.7) == std::cyl_bessel_j(0, 0.7));
  CHECK_THAT(bessel(3 * Dual2::variable(0.2, 1)).derivative[1],
             WithinAbs((bessel(0.6003) - bessel(0.5997)) / 2e-4, 1e-7));
  const Dual2 f = spargo::chain_rule(5.0, 1.0, 9.0, Dual2::variable(1, 0), 2.0, Dual2::variable(1, 1), 3.0);
  CHECK((f.value == 5 && f.derivative[0] == 2 && f.derivative[1] == 3));
}

TEST_CASE("Derivatives are right at the edge of a domain") {
  const auto x = [](double at) { return Dual2::variable(at, 0); };
  CHECK(pow(x(-1), 2).derivative[0] == -2);
  CHECK(pow(x(0), 2).derivative[0] == 0);
  CHECK(pow(x(0), 1).derivative[0] == 1);
  CHECK(pow(x(0), 0).derivative[0] == 0);
  CHECK(pow(x(-1), Dual2(2)).derivative[0] == -2);
  CHECK(pow(x(0), Dual2(2)).derivative[0] == 0);
  CHECK(pow(x(0), Dual2(1)).derivative[0] == 1);
  CHECK(pow(0, x(2)).derivative[0] == 0);
  CHECK_THAT(pow(x(1e-200), 2).derivative[0], WithinRel(2e-200));
  CHECK(hypot(x(0), 0).derivative[0] == 0);
  CHECK(sqrt(x(0) * x(0)).derivative[0] == 0);
  for (const Dual2& steep : {sqrt(x(0)), cbrt(x(0)), pow(x(0), 0.5), asin(x(1)), acosh(x(1))}) {
    CHECK(steep.derivative[0] == std::numeric_limits<double>::infinity());
    CHECK(steep.derivative[1] == 0);
  }
  CHECK(std::isnan(max(x(std::nan("")), 1).value));
  CHECK(std::isnan(min(1, x(std::nan(""))).value));
}

TEST_CASE("A dual number behaves as a value") {
  STATIC_CHECK(std::is_trivial_v<Dual2>);
  STATIC_CHECK(std::is_same_v<decltype(2.0 * spargo::Dual<float, 3>() + 1), spargo::Dual<float, 3>>);
  const auto square = [](Dual2 a) { return (a + 1) * (a + 1); };
  auto y = square(Dual2::variable(1, 0));
  y *= y;  // (x + 1)^4
  y -= 2;
  y /= 2;
  y += y;
  CHECK((y.value == 14 && y.derivative[0] == 32 && y.derivative[1] == 0));
  CHECK((y == 14 && y != 13 && y > 13.5 && 15 > y && y <= y && y >= Dual2(14) && !(y < 14)));
  CHECK_THAT(sqrt(spargo::Dual<float, 1>::variable(4, 0)).derivative[0], WithinRel(0.25F));
}

}  // namespace autodiff_dual_tests
