#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <spargo/core/communicator.hpp>
#include <spargo/core/error.hpp>
#include <vector>

namespace spargo {

/// When the preconditioner is set up again. Whatever the choice, a failure forces it.
enum class Refresh : std::uint8_t {
  always,     ///< for every Jacobian
  interval,   ///< for every n-th Jacobian, counted across solves
  per_solve,  ///< for the first Jacobian of each nonlinear solve, so once a time step
  automatic   ///< when the iterations that its age adds outweigh a set-up, by measured times
};

constexpr auto words(Refresh /*unused*/) { return std::array{"always", "interval", "per-solve", "automatic"}; }

/// How long a preconditioner is kept.
struct ReuseOptions {
  Refresh refresh = Refresh::always;
  int interval = 4;

  template <class List>
  void fields(List& list) {
    list("refresh", refresh, "When the preconditioner is set up again");
    list("interval", interval, "The Jacobians that one preconditioner serves, if refreshed at an interval");
  }
};

/// Decides when a preconditioner is too old, from the set-ups and solves that it is told of.
class ReusePolicy {
 public:
  explicit ReusePolicy(const ReuseOptions& options = {}) : options_(options) {
    if (options.interval < 1) fail("the interval of reuse is {}, but must be at least 1", options.interval);
  }

  /// A nonlinear solve, or a time step, begins.
  void begin() { is_due_ = is_due_ || options_.refresh == Refresh::per_solve; }

  /// Makes the next answer yes.
  void force_refresh() { is_due_ = true; }

  /// The preconditioner has been set up.
  void record_setup(double seconds) {
    if (age() == 1 && unweighed_refreshes_ > 0) --unweighed_refreshes_;
    patience_ = is_trial_ ? 2 * patience_ : least_patience;
    if (++setups_ <= 2) setup_ = {};  // the first includes symbolic work
    setup_.add(seconds, 1);
    totals_.assign(1, {});
    is_due_ = is_trial_ = false;
  }

  /// A solve that reduced its residual by `digits` powers of ten.
  void record_solve(int iterations, double digits, double seconds) {
    iteration_.add(seconds, iterations + 1);  // a solve begins and ends with about the work of one more
    totals_.push_back({totals_.back().iterations + iterations, totals_.back().digits + digits});
  }

  /// Whether to set up before the next solve. All ranks get the same answer. Collective.
  [[nodiscard]] bool wants_refresh(const Communicator& communicator = {}) {
    if (is_due_) return true;
    switch (options_.refresh) {
      case Refresh::interval: return age() >= static_cast<std::size_t>(options_.interval);
      case Refresh::per_solve: return false;
      case Refresh::automatic: return has_outlived_its_setup(communicator);
      default: return true;
    }
  }

 private:
  struct Work {
    double iterations = 0;
    double digits = 0;
  };
  struct MeanTime {
    double seconds = 0;
    double count = 0;

    void add(double more_seconds, double more) { *this = {seconds + more_seconds, count + more}; }
    [[nodiscard]] double value() const { return seconds / count; }
  };

  /// The solves since the last set-up.
  [[nodiscard]] std::size_t age() const { return totals_.size() - 1; }

  [[nodiscard]] bool has_outlived_its_setup(const Communicator& communicator) {
    if (age() < 2) return unweighed_refreshes_ > 0;
    std::array seconds = {setup_.value(), iteration_.value()};
    communicator.max_each(seconds);
    const double setup = seconds[0] / seconds[1];  // in iterations

    // The mean cost of a digit over the life of a preconditioner, set-up included, falls for as long as the next digit
    // costs less than that mean. The last third of its solves stands for the next, since single ones vary.
    const Work& all = totals_.back();
    const Work& early = totals_[age() - (age() + 2) / 3];
    const double next = (all.iterations - early.iterations) / (all.digits - early.digits);
    if (next > (setup + all.iterations) / all.digits) {
      // If even one reuse was too many, the next few preconditioners get none.
      unweighed_refreshes_ = streak_ = age() == 2 ? std::min(2 * streak_ + 1, 15) : 0;
      return true;
    }

    // A cost that rose early and then stayed level never passes that test. Only a trial shows whether a new
    // preconditioner would stay better, and each further trial waits twice as long.
    const double lost = all.iterations - all.digits * totals_[1].iterations / totals_[1].digits;
    is_trial_ = lost > patience_ * setup;
    return is_trial_;
  }

  static constexpr double least_patience = 4;

  ReuseOptions options_;
  bool is_due_ = true;
  bool is_trial_ = false;
  double patience_ = least_patience;  ///< the set-ups' worth of iterations that may be lost before a trial
  int streak_ = 0;
  int unweighed_refreshes_ = 0;  ///< what is left of the streak
  std::int64_t setups_ = 0;
  MeanTime setup_;
  MeanTime iteration_;
  std::vector<Work> totals_{Work{}};  ///< after each solve since the last set-up
};

}  // namespace spargo
