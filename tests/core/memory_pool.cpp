#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <map>
#include <spargo/core/algorithms.hpp>
#include <spargo/core/hash.hpp>

using Pool = spargo::MemoryPool<spargo::DefaultDevice::memory_space>;

TEST_CASE("a pool hands out aligned blocks that never overlap", "[core]") {
  Pool pool;
  std::map<std::uintptr_t, std::size_t> live;
  int faults = 0;
  for (int step = 0; step < 4000; ++step) {
    if (spargo::uniform(1, step) < 0.45 && !live.empty()) {
      const auto block = std::next(live.begin(), static_cast<int>(spargo::uniform(2, step) * live.size()));
      pool.release(reinterpret_cast<void*>(block->first));
      live.erase(block);
      continue;
    }
    const auto bytes = static_cast<std::size_t>(std::exp2(19 * spargo::uniform(3, step))) - 1;
    const auto [block, is_new] = live.emplace(reinterpret_cast<std::uintptr_t>(pool.acquire(bytes)), bytes);
    if (!is_new || block->first % 64 != 0) ++faults;
    if (block != live.begin() && std::prev(block)->first + std::prev(block)->second > block->first) ++faults;
    if (std::next(block) != live.end() && block->first + bytes > std::next(block)->first) ++faults;
  }
  CHECK(faults == 0);
  for (const auto& block : live) pool.release(reinterpret_cast<void*>(block.first));
  pool.trim();
  CHECK(pool.bytes_held() == 0);
}

TEST_CASE("a pool joins released blocks and keeps those in use", "[core]") {
  Pool pool;
  pool.release(pool.acquire(3 << 20));
  const std::size_t held = pool.bytes_held();
  void* parts[3];
  for (void*& part : parts) part = pool.acquire(1000000);
  for (const int k : {0, 2, 1}) pool.release(parts[k]);
  void* whole = pool.acquire(3 << 20);
  CHECK(whole == parts[0]);
  pool.trim();
  CHECK(pool.bytes_held() == held);
  pool.release(whole);
}

TEST_CASE("a pool reports exhausted memory and stays usable", "[core]") {
  Pool pool;
  CHECK_THROWS_WITH(pool.acquire(std::size_t{1} << 60), Catch::Matchers::ContainsSubstring("out of"));
  CHECK(pool.bytes_held() == 0);
  CHECK_NOTHROW(pool.release(pool.acquire(100)));
}

TEST_CASE("pooled arrays are reused, and may outlive their context", "[core]") {
  spargo::Array<int> survivor;
  {
    const spargo::Context<> context = spargo::Context<>().pooled();
    const int* first = spargo::Array<int>(context, "first", 1000).data();
    survivor = spargo::filled(context, "second", 1000, 7);
    CHECK(survivor.data() == first);
  }
  CHECK(spargo::to_host(spargo::Context<>(), survivor) == std::vector(1000, 7));
}
