#pragma once

#include <chrono>
#include <spargo/core/description.hpp>
#include <spargo/krylov/options.hpp>
#include <spargo/krylov/result.hpp>
#include <spargo/runtime/option_list.hpp>

namespace program {

/// Says how long ago it was made.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// How to solve.
struct Request {
  spargo::OptionList options;
  bool repartition = false;
  spargo::Monitor monitor{};
};

struct Outcome {
  spargo::SolveResult result;
  spargo::Description solver;

  [[nodiscard]] double seconds() const { return result.setup_seconds + result.solve_seconds; }
};

}  // namespace program
