#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <map>
#include <spargo/core/algorithms.hpp>
#include <spargo/core/hash.hpp>

namespace core_memory_pool_tests {

using Pool = spargo::MemoryPool<spargo::DefaultDevice::memory_space>;

/// A memory space that runs out.
struct FourMegabytes {
  static inline std::size_t in_use = 0;

  static const char* name() { return "scarce"; }
  static void* allocate(const char* /*label*/, std::size_t bytes) {
    if (in_use + bytes > 4 << 20) throw std::bad_alloc();
    in_use += bytes;
    return ::operator new(bytes);
  }
  static void deallocate(const char* /*label*/, void* data, std::size_t bytes) {
    in_use -= bytes;
    ::operator delete(data);
  }
};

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

TEST_CASE("a pool gives back unused memory before it reports that there is none", "[core]") {
  spargo::MemoryPool<FourMegabytes> pool;
  pool.release(pool.acquire(2 << 20));
  void* block = pool.acquire(3 << 20);
  CHECK_THROWS_WITH(pool.acquire(2 << 20), Catch::Matchers::ContainsSubstring("out of scarce memory"));
  CHECK(pool.bytes_held() == FourMegabytes::in_use);
  pool.release(pool.acquire(1000000));  // fits only without the usual reserve
  CHECK_THROWS_WITH(pool.acquire(~std::size_t{0}), Catch::Matchers::ContainsSubstring("cannot have"));
  pool.release(block);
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

}  // namespace core_memory_pool_tests
