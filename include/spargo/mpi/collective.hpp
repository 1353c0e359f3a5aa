#pragma once

#ifdef SPARGO_HAS_MPI

#include <mpi.h>

#include <array>
#include <cstdint>
#include <span>
#include <spargo/mpi/handles.hpp>
#include <vector>

namespace spargo::mpi::detail {

/// The one non-blocking collective that may be under way. It has its own buffers, which outlive an interrupted caller.
class Collective {
 public:
  enum class Kind : int { none, barrier, sum, max, gather };

  explicit Collective(const Comm& comm) : comm_(comm) {}

  static MPI_Op operation(Kind kind) { return kind == Kind::sum ? MPI_SUM : MPI_MAX; }

  void start_barrier() { start(Kind::barrier); }
  void start_reduction(Kind kind, std::span<const double> values) {
    reduced_.assign(values.begin(), values.end());
    start(kind);
  }
  void start_gather(std::int64_t value) {
    gathered_.assign(comm_.size(), value);
    start(Kind::gather);
  }
  bool is_done() { return is_complete(request_); }

  [[nodiscard]] const std::vector<double>& reduced() const { return reduced_; }
  [[nodiscard]] const std::vector<std::int64_t>& gathered() const { return gathered_; }

  /// After a failure. MPI can neither cancel nor free a collective, so the ranks that have not started it do so now.
  /// There is at most one: none of these kinds ends on any rank before all have started it.
  void catch_up(MPI_Comm control) {
    const bool has_started = request_ != MPI_REQUEST_NULL;
    std::array<int, 2> kind_and_size = {};
    if (has_started) kind_and_size = {static_cast<int>(kind_), static_cast<int>(reduced_.size())};
    MPI_Allreduce(MPI_IN_PLACE, kind_and_size.data(), 2, MPI_INT, MPI_MAX, control);
    if (!has_started) {
      reduced_.assign(kind_and_size[1], 0);
      gathered_.resize(comm_.size());
      start(static_cast<Kind>(kind_and_size[0]));
    }
    MPI_Wait(&request_, MPI_STATUS_IGNORE);
  }

 private:
  void start(Kind kind) {
    kind_ = kind;
    switch (kind) {
      case Kind::none: break;
      case Kind::barrier: MPI_Ibarrier(comm_, &request_); break;
      case Kind::sum:
      case Kind::max:
        MPI_Iallreduce(MPI_IN_PLACE, reduced_.data(), static_cast<int>(reduced_.size()), MPI_DOUBLE, operation(kind),
                       comm_, &request_);
        break;
      case Kind::gather:
        MPI_Iallgather(MPI_IN_PLACE, 1, MPI_INT64_T, gathered_.data(), 1, MPI_INT64_T, comm_, &request_);
        break;
    }
  }

  const Comm& comm_;
  Kind kind_ = Kind::none;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::vector<double> reduced_;
  std::vector<std::int64_t> gathered_;
};

}  // namespace spargo::mpi::detail

#endif
