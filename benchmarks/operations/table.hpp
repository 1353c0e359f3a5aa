#pragma once

#include <algorithm>
#include <functional>
#include <string_view>

#include "model.hpp"

namespace operations {

/// The sizes of a matrix's parts, and of one vector, on all ranks together.
struct Bytes {
  double vector;
  double values;
  double pattern;
  double matrix = values + pattern;

  template <class Scalar>
  explicit Bytes(const CrsMatrix<Scalar>& A)
      : vector(static_cast<double>(A.rows()) * sizeof(Scalar)),
        values(static_cast<double>(A.entries()) * sizeof(Scalar)),
        pattern(static_cast<double>(A.entries() + A.rows()) * sizeof(int)) {}

  /// Ten iterations that read the matrix twice: about the least that any solve to 1e-8 takes.
  [[nodiscard]] double solve() const { return 20 * matrix; }
};

/// Times operations on all ranks at once, and prints a line for each.
struct Table {
  Communicator ranks;
  double bandwidth;
  std::string_view scalar{};
  GlobalIndex rows = 0;

  [[nodiscard]] Table with_rows(GlobalIndex count) const { return {ranks, bandwidth, scalar, count}; }

  /// `work` does the operation `repeats` times, and each must move `bytes`.
  void add(std::string_view operation, double bytes, const std::function<void()>& work, int repeats = 1) const {
    const double time = seconds(work) / repeats;
    if (ranks.rank() != 0) return;
    fmt::print("{:28}{:8}{:10}{:13.1f}{:11.3f}{:10.2f}\n", operation, scalar, rows, 1e6 * time, 1e-6 * bytes,
               time * bandwidth / bytes);
  }

  /// The fastest of a few short batches. All ranks see the same times, and so make the same number of calls.
  [[nodiscard]] double seconds(const std::function<void()>& work) const {
    const auto time_batch = [&](int calls) {
      Kokkos::fence();
      const Kokkos::Timer timer;
      for (int call = 0; call < calls; ++call) work();
      Kokkos::fence();
      return ranks.max(timer.seconds()) / calls;
    };
    double best = time_batch(1);
    const int batches = static_cast<int>(std::min(0.2 / best, 3.0));
    for (int batch = 0; batch < batches; ++batch)
      best = std::min(best, time_batch(static_cast<int>(std::clamp(0.002 / best, 1.0, 1000.0))));
    return best;
  }
};

}  // namespace operations
