#pragma once

#ifdef SPARGO_HAS_MPI

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <spargo/core/communicator.hpp>
#include <spargo/mpi/handles.hpp>
#include <vector>

namespace spargo::mpi::detail {

/// Moves the data of one `Route`, round after round, without ever waiting. Making and destroying one is collective.
class Exchange {
 public:
  Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() = default;

  /// Whether the next round may start. It may once the neighbours have finished the last.
  virtual bool is_ready() { return true; }
  virtual void start() = 0;
  /// Advances the round, which needs no more from the neighbours than that they have started it.
  virtual bool is_done() = 0;
};

/// One neighbour's part of a buffer.
struct Part {
  int rank = 0;
  std::byte* data = nullptr;
  int items = 0;
};

inline std::vector<Part> parts_of(const Neighbours& side, std::byte* buffer, std::size_t item_bytes) {
  std::vector<Part> parts;
  for (std::size_t k = 0; k < side.ranks.size(); ++k) {
    const auto items = static_cast<int>(side.offsets[k + 1] - side.offsets[k]);
    parts.push_back({side.ranks[k], buffer + side.offsets[k] * item_bytes, items});
  }
  return parts;
}

/// Persistent requests, with the neighbours that `is_wanted` selects.
class RequestExchange final : public Exchange {
 public:
  RequestExchange(MPI_Comm comm, int tag, const Route& route, const std::function<bool(int)>& is_wanted)
      : item_(static_cast<int>(route.item_bytes)) {
    for (const auto [rank, data, items] : parts_of(route.from, route.incoming, route.item_bytes)) {
      if (is_wanted(rank)) MPI_Recv_init(data, items, item_, rank, tag, comm, &requests_.emplace_back());
    }
    for (const auto [rank, data, items] : parts_of(route.to, route.outgoing, route.item_bytes)) {
      if (is_wanted(rank)) MPI_Send_init(data, items, item_, rank, tag, comm, &requests_.emplace_back());
    }
  }
  ~RequestExchange() override {
    if (!is_running()) return;
    for (MPI_Request& request : requests_) MPI_Request_free(&request);
  }

  void start() override {
    if (!requests_.empty()) MPI_Startall(static_cast<int>(requests_.size()), requests_.data());
  }
  bool is_done() override { return are_complete(requests_); }

 private:
  ItemType item_;
  std::vector<MPI_Request> requests_;
};

/// A neighbourhood collective, on a graph communicator of its own.
class NeighbourhoodExchange final : public Exchange {
 public:
  NeighbourhoodExchange(MPI_Comm comm, const Route& route)
      : item_(static_cast<int>(route.item_bytes)),
        to_(route.to, route.outgoing),
        from_(route.from, route.incoming),
        graph_(connect(comm)) {}

  void start() override {
    MPI_Ineighbor_alltoallv(to_.buffer, to_.counts.data(), to_.offsets.data(), item_, from_.buffer, from_.counts.data(),
                            from_.offsets.data(), item_, graph_, &request_);
  }
  bool is_done() override { return is_complete(request_); }

 private:
  /// The lists have a spare element, because an MPI may refuse a null pointer even for an empty one.
  struct Side {
    Side(const Neighbours& side, std::byte* data)
        : buffer(data),
          degree(static_cast<int>(side.ranks.size())),
          ranks(side.ranks),
          offsets(side.offsets.begin(), side.offsets.end()),
          counts(degree + 1) {
      ranks.push_back(0);
      for (int k = 0; k < degree; ++k) counts[k] = offsets[k + 1] - offsets[k];
    }
    std::byte* buffer;
    int degree;
    std::vector<int> ranks;
    std::vector<int> offsets;
    std::vector<int> counts;
  };

  [[nodiscard]] MPI_Comm connect(MPI_Comm comm) const {
    MPI_Comm graph = MPI_COMM_NULL;
    MPI_Dist_graph_create_adjacent(comm, from_.degree, from_.ranks.data(), from_.counts.data(), to_.degree,
                                   to_.ranks.data(), to_.counts.data(), MPI_INFO_NULL, /*reorder=*/0, &graph);
    return graph;
  }

  ItemType item_;
  Side to_;
  Side from_;
  Comm graph_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace spargo::mpi::detail

#endif
