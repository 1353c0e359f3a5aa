#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>
#include <spargo/core/hash.hpp>
#include <spargo/parallel/ascending_order.hpp>

namespace parallel_ascending_order_tests {

TEST_CASE("ascending_order is the order of a stable sort") {
  const int n = GENERATE(0, 1, 16, 17, 1000);
  const int disorder = GENERATE(1, 5, 2000);
  std::vector<std::int64_t> keys(n);
  for (int k = 0; k < n; ++k) keys[k] = k / 3 + spargo::hash32(k) % disorder;
  std::vector<std::int64_t> expected(n);
  std::iota(expected.begin(), expected.end(), 0);
  std::stable_sort(expected.begin(), expected.end(), [&](auto a, auto b) { return keys[a] < keys[b]; });
  CHECK(spargo::detail::ascending_order(keys) == expected);
}

}  // namespace parallel_ascending_order_tests
