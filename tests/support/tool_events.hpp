#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <set>
#include <spargo/core/context.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace test {

/// What Kokkos Tools saw of some work. The sets hold labels, so that a failed check names the culprits.
struct ToolEvents {
  int kernels = 0;
  std::set<std::string> unlabelled_kernels;  ///< named by neither Spargo nor Kokkos, which has its own for copies
  std::set<std::string> stray_kernels;       ///< on another instance of the same execution space
  std::set<std::string> stray_fences;        ///< of another instance of the same execution space
  std::set<std::string> global_fences;
  std::vector<std::string> allocations;
};

/// A context that is not on the default instance. Only a GPU's instances differ in what they tell the tools.
inline spargo::Context<> context_on_new_instance() {
  const Kokkos::DefaultExecutionSpace space;
  if (!spargo::is_gpu<spargo::DefaultDevice>) return spargo::Context<>(space);
  return spargo::Context<>(Kokkos::Experimental::partition_space(space, std::vector{1}).front());
}

/// Listens to Kokkos Tools for as long as it lives. There is one at a time, since the callbacks cannot capture.
class ToolListener {
 public:
  /// `device_id` is that of the instance on which the work belongs.
  ToolListener(ToolEvents& events, std::uint32_t device_id)
      : events_(events),
        home_(Kokkos::Tools::Experimental::identifier_from_devid(device_id)),
        earlier_(Kokkos::Tools::Experimental::get_callbacks()) {
    current = this;
    auto callbacks = earlier_;
    callbacks.begin_parallel_for = callbacks.begin_parallel_reduce = callbacks.begin_parallel_scan = on_kernel;
    callbacks.begin_fence = on_fence;
    callbacks.allocate_data = on_allocation;
    Kokkos::Tools::Experimental::set_callbacks(callbacks);
  }
  ToolListener(const ToolListener&) = delete;
  ToolListener& operator=(const ToolListener&) = delete;
  ~ToolListener() { Kokkos::Tools::Experimental::set_callbacks(earlier_); }

 private:
  [[nodiscard]] bool is_stray(std::uint32_t device_id) const {
    const auto place = Kokkos::Tools::Experimental::identifier_from_devid(device_id);
    return place.type == home_.type && place.instance_id != home_.instance_id;
  }

  static void on_kernel(const char* name, std::uint32_t device_id, std::uint64_t* /*kernel*/) {
    const std::string_view label = name;
    ToolEvents& events = current->events_;
    ++events.kernels;
    if (!label.starts_with("spargo::") && !label.starts_with("Kokkos::")) events.unlabelled_kernels.emplace(label);
    if (current->is_stray(device_id)) events.stray_kernels.emplace(label);
  }

  static void on_fence(const char* name, std::uint32_t device_id, std::uint64_t* /*fence*/) {
    const std::string_view label = name;
    if (label.starts_with("Kokkos::Tools::")) return;  // for the sake of this listener
    const bool is_global = Kokkos::Tools::Experimental::identifier_from_devid(device_id).instance_id == 0;
    if (is_global) {
      current->events_.global_fences.emplace(label);
    } else if (current->is_stray(device_id)) {
      current->events_.stray_fences.emplace(label);
    }
  }

  /// Each CUDA team launch reports zero bytes.
  static void on_allocation(Kokkos::Tools::SpaceHandle /*space*/, const char* name, const void* /*address*/,
                            std::uint64_t bytes) {
    if (bytes > 0) current->events_.allocations.emplace_back(name);
  }

  static inline ToolListener* current = nullptr;
  ToolEvents& events_;
  Kokkos::Tools::Experimental::ExecutionSpaceIdentifier home_;
  Kokkos::Tools::Experimental::EventSet earlier_;
};

/// What happens during `work()`, which belongs on the instance of `context`.
template <class Device, class Work>
ToolEvents events_during(const spargo::Context<Device>& context, const Work& work) {
  ToolEvents events;
  {
    const ToolListener listener(events, Kokkos::Tools::Experimental::device_id(context.space()));
    work();
  }
  return events;
}

}  // namespace test
