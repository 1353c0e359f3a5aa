#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <numeric>
#include <spargo/core/group.hpp>
#include <spargo/core/hash.hpp>

namespace core_algorithms_tests {

using spargo::Array;
using spargo::Context;

std::int64_t sum_of_indices(int n) {
  return spargo::reduce<std::int64_t>(
      Context<>(), "test", n, KOKKOS_LAMBDA(int i) { return std::int64_t{i} + 1; });
}

Array<int> multiples_of_seven(int n) {
  return spargo::select(
      Context<>(), "test", n, KOKKOS_LAMBDA(int i) { return i % 7 == 0; });
}

Array<int> visits_of_multiples_of_seven(int n) {
  const Array<int> visits = spargo::filled(Context<>(), "test", n, 0);
  int* count = visits.data();
  spargo::for_each_where(
      Context<>(), "test", n, KOKKOS_LAMBDA(int i) { return i % 7 == 0; }, KOKKOS_LAMBDA(int i) { ++count[i]; });
  return visits;
}

TEST_CASE("a reduction visits every index once", "[core]") {
  for (const int n : {0, 1, 15, 16, 17, 8191, 24577, 7000003})
    CHECK(sum_of_indices(n) == std::int64_t{n} * (n + 1) / 2);
}

TEST_CASE("select lists the wanted indices in order", "[core]") {
  const int n = GENERATE(0, 1, 8, 50001);
  std::vector<int> expected;
  for (int i = 0; i < n; i += 7) expected.push_back(i);
  CHECK(to_host(Context<>(), multiples_of_seven(n)) == expected);
}

TEST_CASE("lengths become offsets, unless they overflow", "[core]") {
  const Context<> context;
  const auto offsets = to_device(context, "test", std::vector{3, 0, 5, 1, -99});
  const spargo::Lengths lengths = lengths_to_offsets(context, offsets);
  CHECK(to_host(context, offsets) == std::vector{0, 3, 3, 8, 9});
  CHECK(lengths.total == 9);
  CHECK(lengths.longest == 5);
  CHECK_THROWS_WITH(lengths_to_offsets(context, spargo::filled(context, "test", 6, 1 << 30)),
                    Catch::Matchers::ContainsSubstring("overflow"));
}

TEST_CASE("grouping is a stable sort that drops negative keys", "[core]") {
  const auto [n, count] = GENERATE(table<int, int>({{0, 0}, {0, 4}, {9, 1}, {100, 1000}, {3000, 11}, {60000, 500}}));
  CAPTURE(n, count);
  std::vector<int> keys(n);
  std::vector<int> items;
  std::vector<int> offsets(count + 1);
  for (int k = 0; k < n; ++k) {
    keys[k] = k % 5 == 3 ? -1 - k : static_cast<int>(std::pow(spargo::uniform(1, k), 3) * count);
    if (keys[k] < 0) continue;
    items.push_back(k);
    ++offsets[keys[k]];
  }
  std::stable_sort(items.begin(), items.end(), [&](int a, int b) { return keys[a] < keys[b]; });
  const int longest = *std::max_element(offsets.begin(), offsets.end());
  std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), 0);

  const Context<> context;
  const auto on_device = to_device(context, "test", keys);
  // The way of GPUs runs anywhere, so it is tested without one too.
  for (const auto& groups : {spargo::detail::group_by_key<int>(context, on_device, count),
                             spargo::detail::group_with_atomics<int>(context, on_device, count)}) {
    CHECK(to_host(context, groups.offsets) == offsets);
    CHECK(to_host(context, groups.items) == items);
    CHECK(groups.longest == longest);
  }
}

TEST_CASE("for_each_where visits the wanted indices once and no others") {
  const int n = GENERATE(0, 1, 63, 64, 65, 20001);
  std::vector<int> expected(n);
  for (int i = 0; i < n; i += 7) expected[i] = 1;
  CHECK(to_host(Context<>(), visits_of_multiples_of_seven(n)) == expected);
}

TEST_CASE("lower_bound agrees with the standard library") {
  std::vector<int> list;
  for (int size = 0; size < 20; list.push_back(size++ / 2 * 3)) {
    for (int value = -1; value < 30; ++value) {
      CHECK(spargo::lower_bound(list.data(), size, value) ==
            std::lower_bound(list.begin(), list.end(), value) - list.begin());
    }
  }
}

}  // namespace core_algorithms_tests
