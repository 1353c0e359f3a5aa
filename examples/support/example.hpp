#pragma once

// What the application examples share: start-up, the command line, and a report from one rank.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <Kokkos_Core.hpp>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <spargo/mpi/mpi.hpp>
#include <spargo/nonlinear/result.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace example {

/// One run of an example: its ranks and its output, which is text, or one JSON object at the end.
class Run {
 public:
  Run(spargo::Communicator ranks, bool is_self_test, bool wants_json)
      : ranks_(std::move(ranks)), is_self_test_(is_self_test), wants_json_(wants_json) {}

  [[nodiscard]] const spargo::Communicator& ranks() const { return ranks_; }
  /// Whether the program was started without arguments.
  [[nodiscard]] bool is_self_test() const { return is_self_test_; }

  /// Prints a line of text from the first rank, unless JSON is wanted.
  template <class... Arguments>
  void say(fmt::format_string<Arguments...> text, Arguments&&... arguments) const {
    if (ranks_.rank() != 0 || wants_json_) return;
    fmt::print("{}\n", fmt::format(text, std::forward<Arguments>(arguments)...));
    std::fflush(stdout);
  }

  /// A result: a line of the text, or a member of the JSON object. `name` has letters, digits and underscores.
  void report(std::string_view name, double value) {
    say("{:<28}{:.8g}", name, value);
    members_.push_back(fmt::format(R"("{}": {})", name, std::isfinite(value) ? fmt::to_string(value) : "null"));
  }

  /// The counts and times of nonlinear solves.
  void report(const spargo::NonlinearCost& cost) {
    report("jacobians", cost.jacobians);
    report("setups", cost.setups);
    report("linear_iterations", cost.linear_iterations);
    report("jacobian_seconds", cost.jacobian_seconds);
    report("setup_seconds", cost.setup_seconds);
    report("linear_seconds", cost.linear_seconds);
  }

  /// Says a line for each Newton step.
  [[nodiscard]] spargo::NonlinearMonitor monitor() const {
    return [this](const spargo::NonlinearResult& result) {
      const spargo::NonlinearStep& step = result.steps.back();
      say("step {:2}: residual {:.2e}, length {:.2g}, {} linear iterations", result.iterations, step.residual_norm,
          step.length, step.linear_iterations);
      if (!result.cause.empty()) say("         {}", result.cause);
    };
  }

  void finish() const {
    if (ranks_.rank() == 0 && wants_json_) fmt::print("{{{}}}\n", fmt::join(members_, ", "));
  }

 private:
  spargo::Communicator ranks_;
  bool is_self_test_;
  bool wants_json_;
  std::vector<std::string> members_;
};

/// Adds `--json` to the options of `app` and parses them, starts MPI and Kokkos, and calls `work`. Returns the exit
/// status: 0, or 1 if `work` throws on any rank, or 2 for a bad command line.
inline int main(int argc, char** argv, CLI::App& app, const std::function<void(Run&)>& work) {
#ifdef SPARGO_HAS_MPI
  const spargo::mpi::Environment mpi(argc, argv);
  const spargo::Communicator ranks = spargo::mpi::communicator(MPI_COMM_WORLD);
#else
  const spargo::Communicator ranks;
#endif
  bool wants_json = false;
  app.add_flag("--json", wants_json, "Print one JSON object");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (ranks.rank() == 0) app.exit(error);
    return error.get_exit_code() == 0 ? 0 : 2;
  }

  // Left alone, each rank would start as many threads as the machine has cores.
  Kokkos::InitializationSettings settings;
  if (ranks.size() > 1 && std::getenv("OMP_NUM_THREADS") == nullptr && std::getenv("KOKKOS_NUM_THREADS") == nullptr)
    settings.set_num_threads(1);
  const Kokkos::ScopeGuard kokkos(settings);
  try {
    Run run(ranks, argc == 1, wants_json);
    ranks.collectively([&] { work(run); });
    run.finish();
    return 0;
  } catch (const std::exception& error) {
    if (ranks.rank() == 0) fmt::print(stderr, "{}: {}\n", app.get_name(), error.what());
    return 1;
  }
}

}  // namespace example
