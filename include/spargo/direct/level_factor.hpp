#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/direct/front_factor.hpp>
#include <spargo/direct/schedule.hpp>

namespace spargo::detail {

enum class FrontStep : std::uint8_t { run, assemble, invert, solve, update, store };

/// One step on the tasks of a level. A shared front is cut into a grid of pieces, one for each team.
template <FrontStep Step, class Scalar>
struct FrontKernel {
  using LaunchBounds = Kokkos::LaunchBounds<dense_team_threads, sizeof(Scalar) <= 8 ? 2 : 1>;
  FrontArrays<Scalar> arrays;
  const Scalar* values;
  PivotRule rule;
  int first_task;
  int panel;
  int piece;  ///< the side of one
  int down;   ///< pieces in a column of the grid
  int across;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, int index) const {
    const Interval task = arrays.tasks[first_task + index / (down * across)];
    for (int f = task.begin; f < task.end; ++f) {
      const FrontElimination<Scalar, Team> steps{team, arrays, arrays.fronts[f], rule};
      const Interval all{0, steps.front.size};
      const Interval mine = all.piece(index % down, piece);
      const int column = index / down % across;
      const Interval pivots = steps.panel(Step == FrontStep::store ? column : panel);
      if (mine.size() <= 0 || pivots.size() <= 0) return;
      if constexpr (Step == FrontStep::run) steps.run(values);
      if constexpr (Step == FrontStep::assemble) steps.assemble(values, mine);
      if constexpr (Step == FrontStep::invert) steps.invert_diagonal_block(pivots);
      if constexpr (Step == FrontStep::solve) steps.solve_panel(pivots, mine);
      if constexpr (Step == FrontStep::update) steps.update(pivots, mine, all.piece(column, piece));
      if constexpr (Step == FrontStep::store) steps.store_factors(pivots, mine);
    }
  }
};

/// Factors the fronts of one level.
template <class Scalar, class Device>
struct LevelFactorization {
  const Context<Device>& context;
  const FrontArrays<Scalar>& arrays;
  const Scalar* values;
  PivotRule rule;
  DenseTuning tuning = dense_tuning(context);

  void operator()(const FrontLevel& level) const {
    launch<FrontStep::run>("spargo::direct::small_fronts", level.runs);
    if (level.shared.size() == 0) return;
    const int strip = tuning.tile / 8;
    const int half = tuning.tile / 2;
    const int tiles = divide_up(level.size, tuning.tile);
    const int panels = divide_up(level.pivots, panel_width);
    launch<FrontStep::assemble>("spargo::direct::assemble", level.shared, 0, strip, divide_up(level.size, strip));
    for (int p = 0; p < panels; ++p) {
      launch<FrontStep::invert>("spargo::direct::invert", level.shared, p);
      launch<FrontStep::solve>("spargo::direct::panel", level.shared, p, half, divide_up(level.size, half));
      launch<FrontStep::update>("spargo::direct::update", level.shared, p, tuning.tile, tiles, tiles);
    }
    launch<FrontStep::store>("spargo::direct::store", level.shared, 0, tuning.tile, tiles, panels);
  }

  template <FrontStep Step>
  void launch(const char* label, Interval tasks, int panel = 0, int piece = 1, int down = 1, int across = 1) const {
    constexpr std::size_t scratch = std::max(sizeof(PivotBlock<Scalar>), sizeof(ProductSlabs<Scalar>));
    for_each_team(context, label, {tasks.size() * down * across, dense_team_threads, scratch},
                  FrontKernel<Step, Scalar>{arrays, values, rule, tasks.begin, panel, piece, down, across});
  }
};

}  // namespace spargo::detail
