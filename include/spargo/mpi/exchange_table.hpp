#pragma once

#ifdef SPARGO_HAS_MPI

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <limits>
#include <memory>
#include <new>
#include <optional>
#include <spargo/core/error.hpp>
#include <spargo/mpi/delivery.hpp>
#include <spargo/mpi/options.hpp>
#include <spargo/mpi/window_exchange.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace spargo::mpi::detail {

/// The exchanges of a network, in slots that are the same on all ranks. A slot's number gives its tag.
///
/// Closing is local, so an exception may do it anywhere. The exchange stays until the next opening, where the ranks
/// agree on which to free, and until then it can still take its part in a round that others have begun.
class ExchangeTable {
 public:
  ExchangeTable(const Comm& comm, Watch& watch, const Options& options)
      : comm_(comm), watch_(watch), transport_(options.transport) {
    if (transport_ == Transport::shared_memory) node_.emplace(comm, options.ranks_per_window);
  }
  ExchangeTable(const ExchangeTable&) = delete;
  ExchangeTable& operator=(const ExchangeTable&) = delete;

  ~ExchangeTable() {
    if (!is_running()) return;
    for (Slot& slot : slots_) {
      // An exception may be this rank's alone. What could wait for other ranks is then left to MPI_Finalize.
      if (std::uncaught_exceptions() > 0 && (node_ || !is_idle(slot))) {
        std::ignore = new (std::nothrow) Slot(std::move(slot));
      } else {
        free(slot);
      }
    }
  }

  /// Returns the slot of a new exchange. `max_each` is a reduction over the ranks. Collective.
  template <class MaxEach>
  int open(const Route& route, const MaxEach& max_each) {
    std::vector<double> votes;
    votes.reserve(slots_.size() + 1);
    for (const Slot& slot : slots_) votes.push_back(slot.is_open ? 1 : 0);
    votes.push_back(static_cast<double>(std::max(route.to.items(), route.from.items())));
    max_each(votes);  // also shows that no rank has failed, so the blocking calls below are safe

    if (votes.back() > std::numeric_limits<int>::max()) {
      fail("a rank would exchange {:.0f} items at once, but MPI counts up to 2^31 - 1. Use more ranks", votes.back());
    }
    for (std::size_t k = 0; k < slots_.size(); ++k) {
      if (votes[k] == 0) free(slots_[k]);
    }
    const auto slot = static_cast<int>(std::find(votes.begin(), votes.end() - 1, 0) - votes.begin());
    if (slot > largest_tag() - Delivery::tags) fail("{} exchanges are open, and MPI has no tag for more", slot);
    fill(slot, route);
    return slot;
  }

  void start(int number) {
    Slot& slot = slots_[number];
    watch_.step([&] {
      watch_.wait_until([&] { return is_ready(slot); });
      start_round(slot);
    });
  }

  void finish(int number) {
    watch_.step([&] { watch_.wait_until([&] { return is_idle(slots_[number]); }); });
  }

  void close(int number) {
    slots_[number].is_open = false;
    has_spare_buffers_ = true;
  }

  /// Gives up the buffers of closed exchanges. No other rank may be able to start further rounds of them.
  void release_buffers() {
    if (!std::exchange(has_spare_buffers_, false)) return;
    for (Slot& slot : slots_) {
      if (slot.is_open) continue;
      if (!is_running() || is_idle(slot)) slot.buffers.reset();
      has_spare_buffers_ = has_spare_buffers_ || slot.buffers != nullptr;
    }
  }

  /// After a failure: each rank runs the rounds that others have started, with whatever is in the buffers.
  void catch_up(MPI_Comm control) {
    std::vector<std::int64_t> rounds;
    rounds.reserve(slots_.size());
    for (const Slot& slot : slots_) rounds.push_back(slot.rounds);
    if (rounds.empty()) return;
    MPI_Allreduce(MPI_IN_PLACE, rounds.data(), static_cast<int>(rounds.size()), MPI_INT64_T, MPI_MAX, control);
    for (std::size_t k = 0; k < slots_.size(); ++k) {
      Slot& slot = slots_[k];
      while (slot.rounds < rounds[k]) {
        watch_.wait_unwatched([&] { return is_ready(slot); });
        start_round(slot);
      }
      watch_.wait_unwatched([&] { return is_idle(slot); });
    }
  }

 private:
  struct Slot {
    std::unique_ptr<Exchange> exchange;
    std::shared_ptr<void> buffers;
    std::int64_t rounds = 0;
    bool is_open = false;
    bool is_under_way = false;
  };

  static bool is_idle(Slot& slot) {
    slot.is_under_way = slot.is_under_way && !slot.exchange->is_done();
    return !slot.is_under_way;
  }
  static bool is_ready(Slot& slot) { return is_idle(slot) && slot.exchange->is_ready(); }
  static void start_round(Slot& slot) {
    slot.exchange->start();
    slot.is_under_way = true;
    ++slot.rounds;
  }

  static int largest_tag() {
    int* value = nullptr;
    int is_set = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&value), &is_set);
    return *value;
  }

  /// The other ranks cannot be interrupted here, so an exception must end the program.
  void fill(int number, const Route& route) noexcept {
    if (number == std::ssize(slots_)) slots_.emplace_back();
    slots_[number] = {.exchange = connect(route, Delivery::tags + number), .buffers = route.owner, .is_open = true};
  }

  [[nodiscard]] std::unique_ptr<Exchange> connect(const Route& route, int tag) const {
    if (node_) return std::make_unique<WindowExchange>(comm_, tag, route, *node_);
    if (transport_ == Transport::neighbourhood) return std::make_unique<NeighbourhoodExchange>(comm_, route);
    return std::make_unique<RequestExchange>(comm_, tag, route, [](int) { return true; });
  }

  void free(Slot& slot) {
    watch_.wait_unwatched([&] { return is_idle(slot); });
    slot = {};
  }

  const Comm& comm_;
  Watch& watch_;
  Transport transport_;
  std::optional<Node> node_;
  std::vector<Slot> slots_;
  bool has_spare_buffers_ = false;
};

}  // namespace spargo::mpi::detail

#endif
