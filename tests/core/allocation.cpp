#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_exception.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <core/memory_limit.hpp>
#include <limits>
#include <new>
#include <spargo/core/algorithms.hpp>
#include <support/world.hpp>

namespace core_allocation_tests {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::MessageMatches;

TEST_CASE("an array refuses a size that is negative or whose bytes overflow", "[core]") {
  const spargo::Context<> plain;
  for (const std::int64_t size : {std::int64_t{-1}, std::int64_t{1} << 61, std::numeric_limits<std::int64_t>::max()}) {
    for (const spargo::Context<>& context : {plain, plain.pooled()}) {
      CHECK_THROWS_MATCHES(spargo::Array<double>(context, "x", size), spargo::Error,
                           MessageMatches(ContainsSubstring(fmt::format("x cannot have {} elements", size))));
    }
  }
}

TEST_CASE("an array that finds no memory says so, and its context serves on", "[core]") {
  const spargo::Context<> plain;
  const test::MemoryLimit limit(1 << 20);
  for (const spargo::Context<>& context : {plain, plain.pooled()}) {
    CHECK_THROWS_MATCHES(spargo::Array<int>(context, "spargo::large", 1 << 20), spargo::Error,
                         MessageMatches(ContainsSubstring("out of") && ContainsSubstring("for spargo::large")));
    CHECK(spargo::to_host(context, spargo::filled(context, "spargo::small", 3, 7)) == std::vector(3, 7));
  }
}

TEST_CASE("an array takes the memory that lies idle in the pool", "[core]") {
  const spargo::Context<> context;
  const test::MemoryLimit limit(1 << 20);
  context.pool()->release(context.pool()->acquire(900000));
  CHECK(spargo::Array<int>(context, "spargo::large", 200000).size() == 200000);
  CHECK(context.pool()->bytes_held() == 0);
}

TEST_CASE("a lack of host memory, even inside a kernel, is an error on every rank", "[core][ranks]") {
  const spargo::Context<Kokkos::DefaultHostExecutionSpace::device_type> host;
  const spargo::Communicator world = test::world();
  const auto count_to = [&](int n, int failing) {
    return spargo::detail::for_each_host_block<int>(host, "test", n, 1, [&](int begin, int end) {
      if (world.rank() == 0 && end > failing) throw std::bad_alloc();
      return end - begin;
    });
  };
  for (const int n : {1, 100}) {
    CHECK_THROWS_MATCHES(world.collectively([&] { return count_to(n, n / 2); }), spargo::Error,
                         MessageMatches(ContainsSubstring("out of host memory")));
    CHECK(world.collectively([&] { return count_to(n, n); }) == n);
  }
}

TEST_CASE("rounding a quotient up does not overflow", "[core]") {
  constexpr int largest = std::numeric_limits<int>::max();
  STATIC_CHECK(spargo::divide_up(largest, 2048) == 1 << 20);
  STATIC_CHECK(spargo::divide_up(largest, largest) == 1);
  STATIC_CHECK(spargo::divide_up(0, 5) == 0);
}

}  // namespace core_allocation_tests
