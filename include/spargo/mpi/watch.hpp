#pragma once

#ifdef SPARGO_HAS_MPI

#include <mpi.h>

#include <cstdint>
#include <deque>
#include <limits>
#include <spargo/mpi/handles.hpp>
#include <vector>

namespace spargo::mpi::detail {

/// Ends a wait that another rank's failure has made hopeless. It is no `std::exception`, so that it passes the
/// handlers on the way to `collectively`.
struct Interrupted {};

/// Waits that end when another rank has failed.
///
/// All ranks take the same steps in the same order, so a count of steps names a point in the program. A rank that fails
/// raises an alarm with its count. It has done its part in those steps, so the others finish them, and give up only in
/// a later one. That makes the outcome independent of timing, and keeps a slow rank from throwing out of an earlier
/// call.
class Watch {
 public:
  static constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

  /// `control` carries nothing but alarms and the recovery from them.
  explicit Watch(const Comm& control) : control_(control) {}

  /// Runs one step of the common program.
  template <class Step>
  void step(const Step& run) {
    if (is_interrupted_) interrupt();  // a catch (...) has swallowed the first one
    run();
    ++steps_;
  }

  /// Returns when `is_done()`, or throws `Interrupted`.
  template <class Condition>
  void wait_until(const Condition& is_done) {
    while (!is_done()) {
      listen();
      if (alarm_ <= steps_) interrupt();
    }
  }

  /// For what all ranks are known to do their part in.
  template <class Condition>
  void wait_unwatched(const Condition& is_done) const {
    for (int ignored = 0; !is_done();) {
      MPI_Iprobe(MPI_ANY_SOURCE, tag, control_, &ignored, MPI_STATUS_IGNORE);  // keeps MPI's other traffic moving
    }
  }

  [[noreturn]] void interrupt() {
    is_interrupted_ = true;
    throw Interrupted{};
  }
  [[nodiscard]] bool is_interrupted() const { return is_interrupted_; }
  [[nodiscard]] std::int64_t steps() const { return steps_; }

  /// Stops the other ranks, and returns when all have called this.
  void stop_all() {
    if (!is_interrupted_) pass_on(steps_);
    meet([this] { listen(); });
  }

  /// After `stop_all`: takes in the alarms still under way, and calls `drain()` until it is true on all ranks.
  template <class Drain>
  void clear(const Drain& drain) {
    const auto is_clear = [&] {
      discard_arrivals(control_, tag);
      return drain() && are_complete(sends_);
    };
    wait_unwatched(is_clear);
    meet(is_clear);  // the sends are synchronous, so after this every message has been received
    sends_.clear();
    sent_.clear();
    alarm_ = never;
  }

  /// Counts afresh, from a point that all ranks share again.
  void resume() {
    steps_ = 0;
    is_interrupted_ = false;
  }

 private:
  static constexpr int tag = 0;

  void listen() {
    for_each_arrival(control_, tag, [this](int sender, int bytes) {
      std::int64_t alarm = never;
      MPI_Recv(&alarm, bytes, MPI_BYTE, sender, tag, control_, MPI_STATUS_IGNORE);
      pass_on(alarm);
    });
  }

  /// Each rank tells a logarithmic number of others, so that a failure on all ranks is no exchange between all pairs.
  void pass_on(std::int64_t alarm) {
    if (alarm >= alarm_) return;
    alarm_ = alarm;
    const std::int64_t& buffer = sent_.emplace_back(alarm);
    for (std::int64_t distance = 1; distance < control_.size(); distance *= 2) {
      const auto next = static_cast<int>((control_.rank() + distance) % control_.size());
      MPI_Issend(&buffer, sizeof(buffer), MPI_BYTE, next, tag, control_, &sends_.emplace_back());
    }
  }

  template <class Meanwhile>
  void meet(const Meanwhile& meanwhile) {
    MPI_Request barrier = MPI_REQUEST_NULL;
    MPI_Ibarrier(control_, &barrier);
    while (!is_complete(barrier)) meanwhile();
  }

  const Comm& control_;
  std::int64_t steps_ = 0;
  std::int64_t alarm_ = never;  ///< the earliest known failure
  bool is_interrupted_ = false;
  std::deque<std::int64_t> sent_;
  std::vector<MPI_Request> sends_;
};

}  // namespace spargo::mpi::detail

#endif
