#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/direct/front_factor.hpp>
#include <spargo/direct/schedule.hpp>

namespace spargo::detail {

/// The scratch memory of a team in a solve.
template <class Scalar>
struct SolveScratch {
  static constexpr int most_inputs = 512;
  static constexpr int most_outputs = dense_team_threads;
  Scalar inputs[most_inputs];
  Scalar outputs[most_outputs];
  Scalar partial[most_outputs];
};

/// One level of a solve with L, from the leaves up, or of one with U, from the roots down.
template <bool IsForward, class Scalar>
struct SolveKernel {
  using Scratch = SolveScratch<Scalar>;
  FrontArrays<Scalar> arrays;
  Scalar* vector;  ///< read on the way up, written on the way down
  FrontLevel level;
  int piece;   ///< the outputs of one team in a shared front
  int pieces;  ///< of each shared front

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, int index) const {
    const int beyond_runs = index - level.runs.size();
    const bool is_shared = beyond_runs >= 0;
    const Interval task =
        arrays.tasks[is_shared ? level.shared.begin + beyond_runs / pieces : level.runs.begin + index];
    for (int k = 0; k < task.size(); ++k) {
      const Front front = arrays.fronts[IsForward ? task.begin + k : task.end - 1 - k];
      Interval mine{0, IsForward ? front.size : front.pivots};
      if (is_shared) mine = mine.piece(beyond_runs % pieces, piece);
      for (int part = 0; part * Scratch::most_outputs < mine.size(); ++part) {
        if constexpr (IsForward) {
          forward(team, front, mine.piece(part, Scratch::most_outputs));
        } else {
          backward(team, front, mine.piece(part, Scratch::most_outputs));
        }
        team.barrier();
      }
    }
  }

  /// What the children of a front add to one of its rows.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Scalar from_children(std::int64_t slot) const {
    Scalar sum = 0;
    for (int k = arrays.contribution_offsets[slot]; k < arrays.contribution_offsets[slot + 1]; ++k)
      sum += arrays.slot_values[arrays.contributions[k]];
    return sum;
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void forward(const Team& team, const Front& front, Interval rows) const {
    auto& scratch = *reinterpret_cast<Scratch*>(team.scratch);
    const int inputs = Kokkos::min(front.pivots, divide_up(rows.end, panel_width) * panel_width);  // then zeros follow
    for_each_in(team, {0, inputs}, [&](int a) {
      const int place = front.first + a;
      scratch.inputs[a] = vector[arrays.rows[place]] * arrays.row_scale[place] + from_children(front.slots + a);
    });
    for_each_in(team, rows, [&](int a) {
      scratch.outputs[a - rows.begin] = a < front.pivots ? Scalar(0) : from_children(front.slots + a);
    });
    add_block_product<false>(team, rows.size(), inputs, arrays.lower(front).from(rows.begin, 0), scratch.inputs,
                             scratch.outputs, scratch.partial);
    for_each_in(team, rows, [&](int a) { arrays.slot_values[front.slots + a] = scratch.outputs[a - rows.begin]; });
  }

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void backward(const Team& team, const Front& front, Interval pivots) const {
    auto& scratch = *reinterpret_cast<Scratch*>(team.scratch);
    for_each_in(team, {0, pivots.size()}, [&](int k) { scratch.outputs[k] = 0; });
    const Interval nonzero{pivots.begin / panel_width * panel_width, front.size};
    for (int part = 0; part * Scratch::most_inputs < front.size; ++part) {
      const Interval inputs = Interval{0, front.size}.piece(part, Scratch::most_inputs) & nonzero;
      for_each_in(team, inputs & Interval{0, front.pivots},
                  [&](int a) { scratch.inputs[a - inputs.begin] = arrays.slot_values[front.slots + a]; });
      for_each_in(team, inputs & Interval{front.pivots, front.size},
                  [&](int a) { scratch.inputs[a - inputs.begin] = arrays.solution[arrays.places[front.slots + a]]; });
      add_block_product<true>(team, pivots.size(), inputs.size(), arrays.upper(front).from(inputs.begin, pivots.begin),
                              scratch.inputs, scratch.outputs, scratch.partial);
    }
    for_each_in(team, pivots, [&](int a) {
      const int place = front.first + a;
      arrays.solution[place] = scratch.outputs[a - pivots.begin];
      vector[arrays.columns[place]] = scratch.outputs[a - pivots.begin] * arrays.column_scale[place];
    });
  }
};

template <bool IsForward, class Scalar, class Device>
void solve_level(const Context<Device>& context, const DenseTuning& tuning, const FrontArrays<Scalar>& arrays,
                 const FrontLevel& level, Scalar* vector) {
  const int pieces = divide_up(IsForward ? level.size : level.pivots, tuning.product_rows);
  for_each_team(context, IsForward ? "spargo::direct::forward" : "spargo::direct::backward",
                {level.runs.size() + level.shared.size() * pieces, dense_team_threads, sizeof(SolveScratch<Scalar>)},
                SolveKernel<IsForward, Scalar>{arrays, vector, level, tuning.product_rows, pieces});
}

}  // namespace spargo::detail
