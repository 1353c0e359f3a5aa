#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <spargo/core/allocation.hpp>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace spargo {

/// Asks for huge pages under host memory that has not been touched yet: faults on small ones cost a third of a set-up.
template <class MemorySpace>
void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t huge_page = 2 << 20;
  if (std::is_same_v<MemorySpace, Kokkos::HostSpace> && std::align(huge_page, huge_page, data, bytes) != nullptr) {
    madvise(data, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
}

/// Keeps memory for reuse, because allocating on a GPU takes far longer than a kernel.
///
/// A released block is handed out again at once, which is safe for kernels on one execution space instance.
template <class MemorySpace>
class MemoryPool {
 public:
  MemoryPool() = default;
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool() { free_unused_chunks(); }

  /// A block of at least `bytes`. If there is no memory, throws an `Error` that names `label`, and serves on.
  void* acquire(std::size_t bytes, const char* label = "work space") {
    if (bytes > detail::largest_allocation) fail("{} cannot have {} bytes", label, bytes);
    const std::scoped_lock lock(mutex_);
    bytes = (bytes / alignment + 1) * alignment;
    auto best = blocks_.end();
    for (auto block = blocks_.begin(); block != blocks_.end(); ++block) {
      const bool fits = !block->second.in_use && block->second.bytes >= bytes;
      if (fits && (best == blocks_.end() || block->second.comes_before(best->second))) best = block;
    }
    if (best == blocks_.end()) best = grow(bytes, label);
    auto& [address, block] = *best;
    if (block.bytes > bytes) blocks_.emplace(address + bytes, Block{.bytes = block.bytes - bytes, .age = block.age});
    block.bytes = bytes;
    block.in_use = true;
    return address;
  }

  /// Takes back what `acquire` returned.
  void release(void* address) {
    const std::scoped_lock lock(mutex_);
    const auto block = blocks_.find(static_cast<std::byte*>(address));
    block->second.in_use = false;
    join_to_previous(std::next(block));
    join_to_previous(block);
  }

  /// Gives back to the system what is not in use.
  void trim() {
    const std::scoped_lock lock(mutex_);
    free_unused_chunks();
  }

  /// The bytes taken from the system, in use or not.
  [[nodiscard]] std::size_t bytes_held() const { return held_; }

 private:
  static constexpr std::size_t alignment = 256;
  static constexpr std::size_t largest_step = 32 << 20;  ///< by which the pool grows for a small block

  struct Block {
    std::size_t bytes = 0;
    std::size_t chunk_bytes = 0;  ///< of the allocation that starts here, if one does
    std::size_t age = 0;          ///< how many allocations came before the one that it lies in
    bool in_use = false;

    /// The oldest allocation is tried first, so that a second solve repeats the choices of the first and needs no more.
    [[nodiscard]] bool comes_before(const Block& other) const {
      return age != other.age ? age < other.age : bytes < other.bytes;
    }
  };
  using Iterator = typename std::map<std::byte*, Block>::iterator;

  Iterator grow(std::size_t needed, const char* label) {
    std::size_t bytes = std::max(needed, std::clamp<std::size_t>(held_ / 2, 256 << 10, largest_step));
    // Large chunks that lie idle and yet do not fit are traded for the new one. The limit ends any cycle of trades.
    if (traded_ < held_) traded_ += free_unused_chunks(largest_step + 1);
    void* chunk = nullptr;
    const auto economize = [&] {
      free_unused_chunks();
      bytes = needed;
    };
    detail::allocate_or_fail<MemorySpace>(
        label, needed, [&] { chunk = MemorySpace().allocate("spargo::pool", bytes); }, economize);
    prefer_huge_pages<MemorySpace>(chunk, bytes);
    held_ += bytes;
    return blocks_
        .emplace(static_cast<std::byte*>(chunk), Block{.bytes = bytes, .chunk_bytes = bytes, .age = allocations_++})
        .first;
  }

  void join_to_previous(Iterator block) {
    if (block == blocks_.end() || block->second.in_use || block->second.chunk_bytes != 0) return;
    Block& previous = std::prev(block)->second;
    if (previous.in_use) return;
    previous.bytes += block->second.bytes;
    blocks_.erase(block);
  }

  /// Returns their bytes.
  std::size_t free_unused_chunks(std::size_t least_bytes = 0) {
    const std::size_t before = held_;
    std::erase_if(blocks_, [&](const auto& entry) {
      const Block& block = entry.second;
      if (block.in_use || block.bytes != block.chunk_bytes || block.bytes < least_bytes) return false;
      MemorySpace().deallocate("spargo::pool", entry.first, block.bytes);
      held_ -= block.bytes;
      return true;
    });
    return before - held_;
  }

  std::map<std::byte*, Block> blocks_;
  std::size_t held_ = 0;
  std::size_t traded_ = 0;
  std::size_t allocations_ = 0;
  std::mutex mutex_;
};

}  // namespace spargo
