#pragma once

#ifdef SPARGO_HAS_MPI

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <spargo/core/communicator.hpp>
#include <spargo/core/error.hpp>
#include <spargo/mpi/collective.hpp>
#include <spargo/mpi/watch.hpp>
#include <utility>
#include <vector>

namespace spargo::mpi::detail {

/// Messages to ranks that do not expect them, by the non-blocking consensus of Hoefler, Siebert and Lumsdaine: a rank
/// enters a barrier when its synchronous sends have been received, and goes on receiving until the barrier ends.
class Delivery {
 public:
  using Messages = std::vector<Message<std::byte>>;

  /// Rounds use the tags 0 and 1 in turn, because a rank can be one round ahead of another, but not two.
  static constexpr int tags = 2;

  Delivery(const Comm& comm, int longest_piece) : comm_(comm), longest_piece_(longest_piece) {}

  Messages run(Messages messages, Watch& watch, Collective& collective) {
    outgoing_ = std::move(messages);
    for (const Message<std::byte>& message : outgoing_) send(message);

    Messages arrivals;
    std::map<int, std::size_t> place_of;
    const auto receive = [&](int sender, int bytes) {
      const auto [place, is_first] = place_of.try_emplace(sender, arrivals.size());
      if (is_first) arrivals.push_back({sender, {}});
      std::vector<std::byte>& items = arrivals[place->second].items;
      items.resize(items.size() + bytes);
      MPI_Recv(items.data() + (items.size() - bytes), bytes, MPI_BYTE, sender, tag_, comm_, MPI_STATUS_IGNORE);
    };
    watch.wait_until([&] {
      for_each_arrival(comm_, tag_, receive);
      return are_sent();
    });
    collective.start_barrier();
    watch.wait_until([&] {
      for_each_arrival(comm_, tag_, receive);
      return collective.is_done();
    });

    tag_ = (tag_ + 1) % tags;
    std::sort(arrivals.begin(), arrivals.end(), [](const auto& a, const auto& b) { return a.rank < b.rank; });
    return arrivals;
  }

  /// After a failure: discards what has arrived of an unfinished round. True once this rank's own sends have ended.
  bool drain() {
    discard_arrivals(comm_, tag_);
    return are_sent();
  }

 private:
  /// The pieces of a message arrive in order, since MPI's messages do not overtake each other.
  void send(const Message<std::byte>& message) {
    if (message.rank < 0 || message.rank >= comm_.size()) {
      fail("a message goes to rank {}, but there are {} ranks", message.rank, comm_.size());
    }
    std::size_t first = 0;
    do {
      const auto bytes = static_cast<int>(std::min<std::size_t>(message.items.size() - first, longest_piece_));
      MPI_Issend(message.items.data() + first, bytes, MPI_BYTE, message.rank, tag_, comm_, &sends_.emplace_back());
      first += bytes;
    } while (first < message.items.size());
  }

  bool are_sent() {
    if (!are_complete(sends_)) return false;
    sends_.clear();
    outgoing_.clear();
    return true;
  }

  const Comm& comm_;
  int longest_piece_;
  int tag_ = 0;
  Messages outgoing_;
  std::vector<MPI_Request> sends_;
};

}  // namespace spargo::mpi::detail

#endif
