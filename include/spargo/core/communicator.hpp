#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <spargo/core/allocation.hpp>
#include <spargo/core/error.hpp>
#include <spargo/core/region.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace spargo {

/// Items for another rank, or from one.
template <class T>
struct Message {
  int rank = 0;
  std::vector<T> items;
};

/// A buffer cut into one part for each neighbour: `ranks[k]` has the items from `offsets[k]` up to `offsets[k + 1]`.
struct Neighbours {
  std::vector<int> ranks;  ///< ascending; may include the rank itself
  std::vector<std::int64_t> offsets = {0};

  void add(int rank, std::int64_t items) {
    ranks.push_back(rank);
    offsets.push_back(offsets.back() + items);
  }
  [[nodiscard]] std::int64_t items() const { return offsets.back(); }
};

/// An exchange between fixed buffers, which `owner` keeps alive.
struct Route {
  Neighbours to;
  Neighbours from;
  std::size_t item_bytes = 0;
  std::byte* outgoing = nullptr;
  std::byte* incoming = nullptr;
  bool on_device = false;
  std::shared_ptr<void> owner;
};

/// Runs one `Route` any number of times. Every rank of the communicator takes part, with or without neighbours.
class Channel {
 public:
  virtual ~Channel() = default;
  virtual void start() = 0;
  /// Returns when the incoming buffer is full and the outgoing one may be written again.
  virtual void finish() = 0;
};

/// All that the library asks of a network. Everything is collective. `mpi/` implements it.
class Network {
 public:
  virtual ~Network() = default;
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  [[nodiscard]] virtual bool takes_device_buffers() const = 0;
  virtual void sum(std::span<double> values) = 0;
  /// Starts `sum`, and returns the function that waits for it and writes the totals. Any other call may come between.
  virtual std::function<void()> start_sum(std::span<double> values) {
    sum(values);
    return [] {};
  }
  virtual void max(std::span<double> values) = 0;
  virtual std::vector<std::int64_t> gather_to_all(std::int64_t value) = 0;
  /// Delivers at most one message to each rank, without the receivers knowing who sends. Arrivals are sorted by rank.
  virtual std::vector<Message<std::byte>> deliver(std::vector<Message<std::byte>> messages) = 0;
  virtual std::unique_ptr<Channel> open(Route route) = 0;
  /// Runs `work`, which may communicate. If it throws on any rank, all ranks throw the same `Error`.
  virtual void collectively(const std::function<void()>& work) = 0;
  /// The network of the ranks that pass the same `group`, in their present order.
  virtual std::shared_ptr<Network> split(int /*group*/) { fail("this kind of network cannot be split into groups"); }
};

/// The ranks that share a problem. The default is this process alone, where every operation is trivial.
class Communicator {
 public:
  Communicator() = default;
  explicit Communicator(std::shared_ptr<Network> network) : network_(std::move(network)) {}

  [[nodiscard]] int rank() const { return network_ ? network_->rank() : 0; }
  [[nodiscard]] int size() const { return network_ ? network_->size() : 1; }
  [[nodiscard]] bool is_serial() const { return size() == 1; }

  /// Null for the default communicator.
  [[nodiscard]] const std::shared_ptr<Network>& network() const { return network_; }

  /// Sums over the ranks, in place. T is made of doubles: a double, a complex number or `Sums` of them.
  template <class T>
  void sum_each(std::span<T> values) const {
    detail::count_reduction();
    if (!is_serial()) network_->sum(as_doubles(values));
  }
  /// The same, but the sums travel while `work()` runs, which may communicate and must leave `values` alone.
  template <class T, class Work>
  void sum_each_during(std::span<T> values, const Work& work) const {
    detail::count_reduction();
    const std::function<void()> finish = is_serial() ? nullptr : network_->start_sum(as_doubles(values));
    work();
    if (finish) finish();
  }
  /// Takes the largest over the ranks, in place.
  void max_each(std::span<double> values) const {
    detail::count_reduction();
    if (!is_serial()) network_->max(values);
  }

  /// The sum over the ranks. Integers are exact up to 2^53.
  template <class T>
  [[nodiscard]] T sum(T value) const {
    std::conditional_t<std::is_arithmetic_v<T>, double, T> total = value;
    sum_each(std::span(&total, 1));
    return static_cast<T>(total);
  }
  [[nodiscard]] double max(double value) const {
    max_each({&value, 1});
    return value;
  }
  [[nodiscard]] double min(double value) const { return -max(-value); }
  /// Whether `value` is true on some rank.
  [[nodiscard]] bool any(bool value) const { return max(value ? 1 : 0) > 0; }

  /// Every rank's value, in the order of the ranks.
  [[nodiscard]] std::vector<std::int64_t> gather_to_all(std::int64_t value) const {
    return is_serial() ? std::vector{value} : network_->gather_to_all(value);
  }

  /// Sends at most one message to each rank and returns those that arrive, sorted by sender.
  template <class T>
  [[nodiscard]] std::vector<Message<T>> deliver(std::vector<Message<T>> messages) const {
    if (is_serial()) return messages;
    for (const Message<T>& message : messages) {
      if (message.rank != rank()) detail::count_message(std::ssize(message.items) * sizeof(T));
    }
    return recast<T>(network_->deliver(recast<std::byte>(std::move(messages))));
  }

  /// The ranks that pass the same `group`, which is not negative, in their present order.
  [[nodiscard]] Communicator split(int group) const {
    if (any(group < 0)) fail("Communicator::split: the number of a group must not be negative");
    return is_serial() ? *this : Communicator(network_->split(group));
  }

  /// Returns `work()`, which may communicate. If it throws on any rank, all ranks throw the same `Error`.
  /// A `std::bad_alloc` becomes an `Error` on one process too.
  template <class Work>
  std::invoke_result_t<Work> collectively(const Work& work) const {
    using Result = std::invoke_result_t<Work>;
    if constexpr (std::is_void_v<Result>) {
      const auto guarded = [&] { detail::report_host_shortage(work); };
      is_serial() ? guarded() : network_->collectively(guarded);
    } else {
      std::unique_ptr<Result> result;
      collectively([&] { result = std::make_unique<Result>(work()); });
      return std::move(*result);
    }
  }

 private:
  template <class T>
  static std::span<double> as_doubles(std::span<T> values) {
    static_assert(!std::is_integral_v<T> && sizeof(T) % sizeof(double) == 0);
    return {reinterpret_cast<double*>(values.data()), values.size_bytes() / sizeof(double)};
  }

  template <class To, class From>
  static std::vector<Message<To>> recast(std::vector<Message<From>> messages) {
    std::vector<Message<To>> result;
    for (Message<From>& message : messages) {
      const std::vector<From> items = std::move(message.items);
      result.push_back({message.rank, std::vector<To>(items.size() * sizeof(From) / sizeof(To))});
      if (items.empty()) continue;
      std::memcpy(static_cast<void*>(result.back().items.data()), items.data(), items.size() * sizeof(From));
    }
    return result;
  }

  std::shared_ptr<Network> network_;
};

}  // namespace spargo
