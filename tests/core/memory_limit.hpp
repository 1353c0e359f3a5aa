#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/context.hpp>
#include <stdexcept>
#include <string_view>

namespace test {

/// While it lives, the default device has only so many free bytes for the library, and refuses more as Kokkos does.
class MemoryLimit {
 public:
  explicit MemoryLimit(std::int64_t bytes) {
    free_bytes() = bytes;
    Kokkos::Tools::Experimental::set_allocate_data_callback(take);
    Kokkos::Tools::Experimental::set_deallocate_data_callback(give_back);
  }
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit() {
    Kokkos::Tools::Experimental::set_allocate_data_callback(nullptr);
    Kokkos::Tools::Experimental::set_deallocate_data_callback(nullptr);
  }

 private:
  using Memory = spargo::DefaultDevice::memory_space;

  static std::int64_t& free_bytes() {
    static std::int64_t bytes = 0;  // callbacks cannot capture
    return bytes;
  }
  static bool is_counted(Kokkos::Tools::SpaceHandle space, std::string_view label) {
    return std::string_view(space.name) == Memory::name() && label.starts_with("spargo::");
  }

  static void take(Kokkos::Tools::SpaceHandle space, const char* label, const void* data, std::uint64_t bytes) {
    if (!is_counted(space, label)) return;
    free_bytes() -= static_cast<std::int64_t>(bytes);
    if (free_bytes() >= 0) return;
    Memory().deallocate(label, const_cast<void*>(data), bytes);
    throw std::runtime_error("failed to allocate");
  }
  static void give_back(Kokkos::Tools::SpaceHandle space, const char* label, const void* /*data*/,
                        std::uint64_t bytes) {
    if (is_counted(space, label)) free_bytes() += static_cast<std::int64_t>(bytes);
  }
};

}  // namespace test
