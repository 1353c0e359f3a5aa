#pragma once

#ifdef SPARGO_HAS_MPI

#include <mpi.h>

#include <array>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <span>
#include <spargo/mpi/handles.hpp>
#include <tuple>
#include <vector>

namespace spargo::mpi::detail {

/// Sums that stay under way while the ranks do other work, which may hold further sums and any other collective. They
/// have a communicator of their own, so that after a failure they need no order with those.
class OverlappedSums {
 public:
  /// It has its own buffer, which outlives an interrupted caller.
  struct Sum {
    std::int64_t number = 0;
    std::vector<double> values;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  explicit OverlappedSums(MPI_Comm ranks) : comm_(duplicate(ranks)) {}
  OverlappedSums(const OverlappedSums&) = delete;
  OverlappedSums& operator=(const OverlappedSums&) = delete;

  ~OverlappedSums() {
    if (!is_running() || under_way_.empty()) return;
    // An exception may be this rank's alone. What could wait for other ranks is then left to MPI_Finalize.
    if (std::uncaught_exceptions() > 0) {
      std::ignore = new (std::nothrow) auto(std::move(under_way_));
    } else {
      wait_for_all();
    }
  }

  std::shared_ptr<Sum> start(std::span<const double> values) {
    std::erase_if(under_way_, [](const std::shared_ptr<Sum>& sum) { return is_complete(sum->request); });
    const auto& sum = under_way_.emplace_back(std::make_shared<Sum>(Sum{started_, {values.begin(), values.end()}}));
    MPI_Iallreduce(MPI_IN_PLACE, sum->values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM, comm_,
                   &sum->request);
    ++started_;
    return sum;
  }

  /// After a failure: each rank starts the sums that others have started. Those still hold them, since a sum ends on
  /// no rank before all have started it.
  void catch_up(MPI_Comm control) {
    std::array<std::int64_t, 2> range = {-started_, started_};
    MPI_Allreduce(MPI_IN_PLACE, range.data(), 2, MPI_INT64_T, MPI_MAX, control);
    const std::int64_t first = -range[0];
    std::vector<int> sizes(range[1] - first);
    for (const auto& sum : under_way_) {
      if (sum->number >= first) sizes[sum->number - first] = static_cast<int>(sum->values.size());
    }
    if (!sizes.empty())
      MPI_Allreduce(MPI_IN_PLACE, sizes.data(), static_cast<int>(sizes.size()), MPI_INT, MPI_MAX, control);
    while (started_ < range[1]) start(std::vector<double>(sizes[started_ - first]));
    wait_for_all();
  }

 private:
  void wait_for_all() {
    for (const auto& sum : under_way_) MPI_Wait(&sum->request, MPI_STATUS_IGNORE);
    under_way_.clear();
  }

  Comm comm_;
  std::int64_t started_ = 0;
  std::vector<std::shared_ptr<Sum>> under_way_;
};

}  // namespace spargo::mpi::detail

#endif
