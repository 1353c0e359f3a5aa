#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <spargo/core/error.hpp>
#include <spargo/core/reduction.hpp>
#include <spargo/core/region.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace spargo::detail {

/// The places in `ProfileCounts`.
struct Booked {
  enum : int {
    calls,
    seconds,
    self_seconds,
    bytes,
    counted_seconds,
    messages,
    message_bytes,
    reductions,
    copies,
    copy_bytes,
    peak_bytes,
    size
  };
};
using ProfileCounts = Sums<double, Booked::size>;

/// The tree of the regions, kernels and copies of one thread.
class CallTree {
 public:
  enum class Kind { root, region, kernel, copy };

  struct Node {
    std::string name;
    int parent = -1;
    ProfileCounts own{};  ///< without the children
    std::map<std::string, int, std::less<>> children{};
  };

  CallTree() {
    nodes_.front().own[Booked::calls] = 1;
    settle();
  }

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

  void enter(Kind kind, std::string_view name) {
    settle();
    const int parent = open_.back().node;
    const auto known = nodes_[parent].children.find(name);
    const int node = known != nodes_[parent].children.end() ? known->second : add_node(parent, name);
    const bool is_counted =
        kind == Kind::kernel && work_tally.traffic.label != nullptr && name == work_tally.traffic.label;
    open_.push_back({node, kind, is_counted});
    current()[Booked::calls] += 1;
    if (is_counted) current()[Booked::bytes] += static_cast<double>(std::exchange(work_tally.traffic.bytes, 0));
  }

  /// Also closes what an exception has left open inside. Does nothing for a region that is older than the tree.
  void leave(Kind kind) {
    settle();
    const auto last = std::find_if(open_.rbegin(), open_.rend(), [&](const Open& open) { return open.kind == kind; });
    if (last != open_.rend()) open_.erase(std::prev(last.base()), open_.end());
  }

  void copy(std::string_view from, std::string_view to, std::uint64_t bytes) {
    enter(Kind::copy, fmt::format("copy from {} to {}", from, to));
    if (from == to) return;
    current()[Booked::copies] += 1;
    current()[Booked::copy_bytes] += static_cast<double>(bytes);
  }

  void allocate(const void* address, std::uint64_t bytes) {
    if (bytes > 0 && allocations_.emplace(address, bytes).second) held_ += bytes;
    note_memory();
  }
  void deallocate(const void* address) {
    if (const auto allocation = allocations_.extract(address)) held_ -= allocation.mapped();
  }

  /// Books all that has happened since the last call to the innermost open node.
  void settle() {
    const auto now = Clock::now();
    const double seconds = std::chrono::duration<double>(now - std::exchange(time_, now)).count();
    const WorkTally before = std::exchange(tally_, work_tally);
    ProfileCounts& counts = current();
    counts[Booked::seconds] += seconds;
    if (open_.back().is_counted) counts[Booked::counted_seconds] += seconds;
    counts[Booked::messages] += static_cast<double>(work_tally.messages - before.messages);
    counts[Booked::message_bytes] += static_cast<double>(work_tally.message_bytes - before.message_bytes);
    counts[Booked::reductions] += static_cast<double>(work_tally.reductions - before.reductions);
    note_memory();
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Open {
    int node;
    Kind kind;
    bool is_counted;
  };

  ProfileCounts& current() { return nodes_[open_.back().node].own; }

  void note_memory() {
    current()[Booked::peak_bytes] = std::max(current()[Booked::peak_bytes], static_cast<double>(held_));
  }

  int add_node(int parent, std::string_view name) {
    const int node = static_cast<int>(nodes_.size());
    nodes_.push_back({std::string(name), parent});
    nodes_[parent].children.emplace(name, node);
    return node;
  }

  std::vector<Node> nodes_{Node{"total"}};
  std::vector<Open> open_{Open{0, Kind::root, false}};
  Clock::time_point time_ = Clock::now();
  WorkTally tally_ = work_tally;
  std::unordered_map<const void*, std::uint64_t> allocations_;
  std::uint64_t held_ = 0;
};

/// While it lives, the Kokkos Tools events of this thread fill a tree. Those of all threads go on to the tool that was
/// there before. Its state is static because the callbacks take no closure.
class ToolHook {
  using Kind = CallTree::Kind;
  using Events = Kokkos::Tools::Experimental::EventSet;
  using Space = Kokkos::Tools::SpaceHandle;

 public:
  explicit ToolHook(CallTree& tree) {
    if (!Kokkos::is_initialized()) fail("Profile: initialise Kokkos first");
    if (is_taken.exchange(true)) fail("Profile: another profile is running, and Kokkos takes one at a time; stop it");
    Kokkos::fence("spargo::profile");
    recording = &tree;
    Events events = other = Kokkos::Tools::Experimental::get_callbacks();
    events.begin_parallel_for = begin_kernel<&Events::begin_parallel_for>;
    events.begin_parallel_reduce = begin_kernel<&Events::begin_parallel_reduce>;
    events.begin_parallel_scan = begin_kernel<&Events::begin_parallel_scan>;
    events.end_parallel_for = end<Kind::kernel, &Events::end_parallel_for, std::uint64_t>;
    events.end_parallel_reduce = end<Kind::kernel, &Events::end_parallel_reduce, std::uint64_t>;
    events.end_parallel_scan = end<Kind::kernel, &Events::end_parallel_scan, std::uint64_t>;
    events.push_region = begin_region;
    events.pop_region = end<Kind::region, &Events::pop_region>;
    events.begin_deep_copy = begin_copy;
    events.end_deep_copy = end<Kind::copy, &Events::end_deep_copy>;
    events.allocate_data = allocate;
    events.deallocate_data = deallocate;
    Kokkos::Tools::Experimental::set_callbacks(events);
  }
  ToolHook(const ToolHook&) = delete;
  ToolHook& operator=(const ToolHook&) = delete;
  ~ToolHook() {
    Kokkos::Tools::Experimental::set_callbacks(other);
    recording = nullptr;
    is_taken = false;
  }

 private:
  template <class Callback, class... Arguments>
  static void pass_on(Callback callback, Arguments... arguments) {
    if (callback != nullptr) callback(arguments...);
  }

  /// Kokkos fences before it reports a kernel or a region, unless a tool has asked it not to.
  static bool is_recording_after_fence() {
    if (recording != nullptr && other.request_tool_settings != nullptr) Kokkos::fence("spargo::profile");
    return recording != nullptr;
  }

  template <auto Callback>
  static void begin_kernel(const char* name, std::uint32_t device, std::uint64_t* id) {
    pass_on(other.*Callback, name, device, id);
    if (is_recording_after_fence()) recording->enter(Kind::kernel, name);
  }
  static void begin_region(const char* name) {
    pass_on(other.push_region, name);
    if (is_recording_after_fence()) recording->enter(Kind::region, name);
  }
  static void begin_copy(Space to, const char* to_label, const void* to_data, Space from, const char* from_label,
                         const void* from_data, std::uint64_t bytes) {
    pass_on(other.begin_deep_copy, to, to_label, to_data, from, from_label, from_data, bytes);
    if (recording != nullptr) recording->copy(from.name, to.name, bytes);
  }
  template <Kind Ended, auto Callback, class... Arguments>
  static void end(Arguments... arguments) {
    if (Ended == Kind::copy && recording != nullptr) Kokkos::fence("spargo::profile");  // Kokkos never does here
    if (is_recording_after_fence()) recording->leave(Ended);
    pass_on(other.*Callback, arguments...);
  }
  static void allocate(Space space, const char* label, const void* address, std::uint64_t bytes) {
    pass_on(other.allocate_data, space, label, address, bytes);
    if (recording != nullptr) recording->allocate(address, bytes);
  }
  static void deallocate(Space space, const char* label, const void* address, std::uint64_t bytes) {
    pass_on(other.deallocate_data, space, label, address, bytes);
    if (recording != nullptr) recording->deallocate(address);
  }

  static inline std::atomic<bool> is_taken = false;
  static inline Events other{};
  static inline thread_local CallTree* recording = nullptr;
};

}  // namespace spargo::detail
