#include "compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <initializer_list>
#include <limits>
#include <spargo/core/error.hpp>
#include <stdexcept>
#include <utility>

namespace program {
namespace {

using Solve = std::function<Outcome(const Request&)>;

/// The likeliest first, since the best time so far cuts the others short.
std::vector<std::string> suitable_compositions(const Problem& problem) {
  const spargo::MatrixTraits& traits = problem.traits;
  std::vector<std::string> texts = {""};
  const auto add = [&](const char* solver, std::initializer_list<const char*> preconditioners) {
    for (const char* pc : preconditioners) texts.push_back(fmt::format("--solver {} --pc {}", solver, pc));
  };
  if (traits.zero_diagonal_row) {
    add("gmres", {"ilu", "matching", "matching --pc.inner ilu --pc.inner.drop-tolerance 1e-3"});
    add("fgmres", {"field-split --pc.variant schur", "field-split --pc.variant schur --pc.field0 amg"});
    add(traits.is_hermitian ? "minres" : "bicgstab", {"none"});
  } else if (traits.is_hermitian && traits.has_one_sign) {
    add("cg", {"amg", "amg --pc.smoother-degree 1", "amg --pc.cycle k --pc.damping 0"});
    if (problem.block_size > 1) add("cg", {"amg --pc.system-coarsening components", "block-jacobi"});
    add("cg", {"jacobi", "chebyshev", "ic", "ic --pc.fill 1"});
  } else {
    add("bicgstab", {"amg", "ilu", "jacobi"});
    add("fgmres", {"amg", "amg --pc.cycle k --pc.damping 0"});
    add("gmres", {"ilu", "ilu --pc.fill 2"});
    if (problem.block_size > 1) add("bicgstab", {"block-jacobi"});
    if (!problem.ranks.is_serial()) add("gmres", {"schwarz"});
  }
  add("gmres", {"direct"});
  return texts;
}

/// The user's request, and then the others with the user's tolerances.
std::vector<spargo::OptionList> candidates(const Problem& problem, const spargo::OptionList& given) {
  std::string tolerances;
  for (const spargo::Option& option : given) {
    if (option.name == "rtol" || option.name == "atol" || option.name == "max-iterations")
      tolerances += fmt::format(" --{} {}", option.name, option.value);
  }
  std::vector<spargo::OptionList> lists = {given};
  for (const std::string& text : suitable_compositions(problem)) {
    spargo::OptionList list(text + tolerances);
    if (Trial{list}.words() != Trial{given}.words()) lists.push_back(std::move(list));
  }
  return lists;
}

/// A monitor that ends a solve on all ranks at the same iteration. It looks at the clock ever more rarely, so that its
/// reductions do not change the ranking.
class TimeLimit {
 public:
  TimeLimit(spargo::Communicator ranks, double seconds) : ranks_(std::move(ranks)), seconds_(seconds) {}

  void step() {
    if (++steps_ > next_look_) {
      has_passed_ = ranks_.max(watch_.seconds()) > seconds_;
      next_look_ = steps_ + steps_ / 8;
    }
    if (has_passed_) throw std::runtime_error("out of time");
  }
  [[nodiscard]] bool has_passed() const { return has_passed_; }

 private:
  spargo::Communicator ranks_;
  double seconds_;
  Stopwatch watch_;
  int steps_ = 0;
  int next_look_ = 0;
  bool has_passed_ = false;
};

/// No monitor sees a factorisation. Returns false if even its analysis would take too long, and otherwise limits its
/// factors to those of a dense matrix that takes about that long.
bool limit_factorization(const Problem& problem, double seconds, spargo::OptionList& options) {
  constexpr double analysed_rows_per_second = 2e5;
  constexpr double flops_per_second = 1e10;
  const spargo::Option* pc = options.find("pc");
  if (pc == nullptr || pc->value != "direct" || options.find("pc.memory-limit") != nullptr) return true;
  const double entries = std::pow(1.5 * flops_per_second * seconds, 2.0 / 3);
  options.override_with(spargo::OptionList(fmt::format("--pc.memory-limit {:.0f}", 32 * entries)));
  return static_cast<double>(problem.rows) <= analysed_rows_per_second * seconds;
}

/// The best of up to three runs, as a short one is noisy and the first also fills the memory pool.
Trial try_out(const Problem& problem, Request request, const Solve& solve, double seconds) {
  constexpr double long_enough = 1;
  Trial trial{.options = request.options, .seconds = std::numeric_limits<double>::infinity()};
  if (!limit_factorization(problem, seconds, request.options)) {
    trial.reason = "not tried: too large for the time";
    return trial;
  }
  double spent = 0;
  for (int round = 0; round < 3 && spent < std::min(seconds, long_enough); ++round) {
    TimeLimit limit(problem.ranks, seconds);
    request.monitor = [&](int /*iteration*/, double /*residual*/) { limit.step(); };
    try {
      const Outcome outcome = problem.ranks.collectively([&] { return solve(request); });
      trial.has_converged = outcome.result.converged();
      trial.reason = to_string(outcome.result.reason);
      trial.iterations = outcome.result.iterations;
      trial.seconds = std::min(trial.seconds, outcome.seconds());
      spent += outcome.seconds();
    } catch (const std::exception& error) {
      if (round == 0) trial.reason = limit.has_passed() ? fmt::format("stopped after {:.2g} s", seconds) : error.what();
      break;
    }
    if (!trial.has_converged) break;
  }
  return trial;
}

}  // namespace

std::vector<Trial> compare(const Problem& problem, const Request& given, const Solve& solve, double seconds,
                           Progress& progress) {
  constexpr double most_times_slower = 4;
  constexpr double least_seconds = 0.2;
  spargo::require_finite(problem.traits);
  const Stopwatch watch;
  std::vector<Trial> trials;
  double best = std::numeric_limits<double>::infinity();
  for (const spargo::OptionList& options : candidates(problem, given.options)) {
    const double left = seconds - problem.ranks.max(watch.seconds());
    if (left <= 0) {
      trials.push_back({.options = options, .reason = "not tried: no time was left", .seconds = std::nan("")});
      continue;
    }
    progress.stage("trying " + Trial{options}.words());
    const double limit = std::min({left, seconds / 3, std::max(least_seconds, most_times_slower * best)});
    trials.push_back(try_out(problem, {options, given.repartition}, solve, limit));
    if (trials.back().has_converged) best = std::min(best, trials.back().seconds);
  }
  std::ranges::stable_sort(trials, {}, [](const Trial& trial) {
    return trial.has_converged ? trial.seconds : std::numeric_limits<double>::infinity();
  });
  return trials;
}

}  // namespace program
