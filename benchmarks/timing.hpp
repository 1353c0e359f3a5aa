#pragma once

#include <fmt/format.h>

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <array>
#include <spargo/dense/vector.hpp>
#include <string_view>

namespace benchmark {

/// The seconds of one call of `work`: the median of seven batches of about 20 ms, after a warm-up.
template <class Work>
double seconds(const spargo::Context<>& context, const Work& work) {
  const auto time_batch = [&](int calls) {
    context.fence();
    const Kokkos::Timer timer;
    for (int call = 0; call < calls; ++call) work();
    context.fence();
    return timer.seconds() / calls;
  };
  time_batch(1);
  const auto calls = static_cast<int>(std::clamp(0.02 / time_batch(1), 1.0, 1000.0));
  std::array<double, 7> times{};
  for (double& time : times) time = time_batch(calls);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// Measures and prints the bytes a second that a copy reads plus writes, in the faster of a kernel and a `deep_copy`.
inline double copy_bandwidth(const spargo::Context<>& context) {
  constexpr int count = spargo::is_gpu<spargo::DefaultDevice> ? 1 << 28 : 1 << 25;  // far more than any cache holds
  const spargo::Vector<double> from(count, context);
  const spargo::Vector<double> to(count, context);
  const double time = std::min(seconds(context, [&] { copy(from, to); }),
                               seconds(context, [&] { copy(context, from.values(), to.values()); }));
  const double bandwidth = 2.0 * sizeof(double) * count / time;
  fmt::print("{} with {} threads: a copy moves {:.1f} GB/s\n", context.space().name(), context.space().concurrency(),
             1e-9 * bandwidth);
  return bandwidth;
}

/// Throws unless `found` is `expected` but for rounding, so that no wrong result is ever timed.
inline void require_agreement(std::string_view who, const spargo::Vector<double>& found,
                              const spargo::Vector<double>& expected) {
  const spargo::Vector<double> difference(found.layout(), found.context());
  combine(1, found, -1, expected, difference);
  const double error = norm(difference) / norm(expected);
  if (std::isnan(error) || error > 1e-12) spargo::fail("{} is wrong: its relative error is {:.1e}", who, error);
}

}  // namespace benchmark
