#pragma once

#include <Kokkos_Core.hpp>
#include <memory>
#include <spargo/core/algorithms.hpp>
#include <spargo/core/communicator.hpp>
#include <spargo/parallel/ascending_order.hpp>
#include <utility>
#include <vector>

// The buffers of a star forest, and the way between them and the user's arrays.

namespace spargo::detail {

/// Item k of a buffer belongs to element `indices[k]`, which several items may share.
template <DeviceType Device>
struct PackingList {
  PackingList(const Context<Device>& context, Neighbours ranks, const std::vector<std::int64_t>& elements)
      : neighbours(std::move(ranks)),
        indices(to_device(context, "spargo::forest::indices", elements)),
        by_element(to_device(context, "spargo::forest::order", ascending_order(elements))) {}

  Neighbours neighbours;
  Array<std::int64_t, Device> indices;
  Array<std::int64_t, Device> by_element;  ///< the items, sorted by their elements
};

template <class T, class Source, DeviceType Device>
SPARGO_LAUNCHER void pack(const Context<Device>& context, const Source& source, const PackingList<Device>& list,
                          T* buffer) {
  const std::int64_t* index = list.indices.data();
  for_each(
      context, "spargo::forest::pack", list.indices.size(),
      KOKKOS_LAMBDA(std::int64_t k) { buffer[k] = source(index[k]); });
}

/// The thread of an element's first item joins all its items, which needs no atomics and fixes the order.
template <class T, class Join, DeviceType Device>
SPARGO_LAUNCHER void unpack(const Context<Device>& context, const T* buffer, const PackingList<Device>& list, T* data,
                            Join join) {
  const std::int64_t n = list.indices.size();
  const std::int64_t* index = list.indices.data();
  const std::int64_t* item = list.by_element.data();
  for_each(
      context, "spargo::forest::unpack", n,
      KOKKOS_LAMBDA(std::int64_t k) {
        const std::int64_t target = index[item[k]];
        if (k > 0 && index[item[k - 1]] == target) return;
        for (; k < n && index[item[k]] == target; ++k) data[target] = join(data[target], buffer[item[k]]);
      },
      4);
}

/// The two buffers of an exchange and its channel. They are in device memory if the network takes that, and otherwise
/// in pinned host memory, which the packing kernels reach directly.
template <DeviceType Device>
class Mailbox {
 public:
  Mailbox(const Context<Device>& context, const Communicator& communicator, const Neighbours& to,
          const Neighbours& from, std::size_t item_bytes)
      : context_(context), is_idle_(to.items() + from.items() == 0) {
    const std::size_t outgoing_bytes = divide_up<std::size_t>(to.items() * item_bytes, 64) * 64;
    const std::size_t bytes = outgoing_bytes + from.items() * item_bytes;
    const bool on_device =
        is_gpu<Device> && (communicator.is_serial() || communicator.network()->takes_device_buffers());
    buffers_ = is_gpu<Device> && !on_device && !is_idle_ ? pinned(bytes) : acquire_from_pool(context, label, bytes);
    outgoing_ = incoming_ = static_cast<std::byte*>(buffers_.get());
    if (communicator.is_serial()) return;
    incoming_ += outgoing_bytes;
    for (std::size_t k = 0; k < to.ranks.size(); ++k) {
      if (to.ranks[k] != communicator.rank())
        message_bytes_.push_back((to.offsets[k + 1] - to.offsets[k]) * item_bytes);
    }
    channel_ = communicator.network()->open({to, from, item_bytes, outgoing_, incoming_, on_device, buffers_});
  }

  template <class T>
  [[nodiscard]] T* outgoing() const {
    return reinterpret_cast<T*>(outgoing_);
  }
  template <class T>
  [[nodiscard]] const T* incoming() const {
    return reinterpret_cast<const T*>(incoming_);
  }

  void start() {
    if (!channel_) return;
    // The packing must be done, and so must the last unpacking, before the network touches the buffers.
    if (is_gpu<Device> && !is_idle_) context_.fence();
    const Region region("spargo::exchange::start");
    for (const std::int64_t bytes : message_bytes_) count_message(bytes);
    channel_->start();
  }
  void finish() {
    if (!channel_) return;
    const Region region("spargo::exchange::wait");
    channel_->finish();
  }

 private:
  static constexpr const char* label = "spargo::forest::buffers";

  static std::shared_ptr<void> pinned(std::size_t bytes) {
    using Pinned = Kokkos::SharedHostPinnedSpace;
    void* buffers = nullptr;
    allocate_or_fail<Pinned>(
        label, bytes, [&] { buffers = Pinned().allocate(label, bytes); }, [] {});
    return {buffers, [bytes](void* data) { Pinned().deallocate(label, data, bytes); }};
  }

  Context<Device> context_;
  bool is_idle_;
  std::shared_ptr<void> buffers_;
  std::byte* outgoing_ = nullptr;
  std::byte* incoming_ = nullptr;
  std::unique_ptr<Channel> channel_;
  std::vector<std::int64_t> message_bytes_;
};

}  // namespace spargo::detail
