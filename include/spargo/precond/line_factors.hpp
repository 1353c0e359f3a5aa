#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/core/team.hpp>
#include <spargo/sparse/mesh_columns.hpp>
#include <spargo/sparse/slices.hpp>

// The block-tridiagonal matrix of a column is treated as a band matrix, so that one code serves all block sizes.

namespace spargo::detail {

/// The entries that join a row to its own node and the two next to it in the column, with the diagonal in the middle.
template <class Value>
struct LineBands {
  ColumnLists columns;
  Value* values;

  /// The entries on each side of the diagonal.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int reach() const { return 2 * columns.block_size - 1; }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Value* diagonal(int i) const {
    return values + std::int64_t{i} * (2 * reach() + 1) + reach();
  }

  /// Takes the band of row i from a matrix.
  template <class Row>
  KOKKOS_FORCEINLINE_FUNCTION void read(int i, const Row& row) const {
    const int size = columns.block_size;
    const Place place = columns.places[i / size];
    Value* band = diagonal(i);
    for (int d = -reach(); d <= reach(); ++d) band[d] = 0;
    const int below = columns.first_row(place.column, place.layer - 1);
    const int above = columns.first_row(place.column, place.layer + 1);
    const int component = i % size;
    for (int k = 0; k < row.length; ++k) {
      const auto add_if_in = [&](int first, int step) {
        const int other = row.column(k) - first;
        if (other >= 0 && other < size) band[step * size + other - component] += Value(row.values[k]);
      };
      add_if_in(below, -1);
      add_if_in(i - component, 0);
      add_if_in(above, 1);
    }
  }
};

/// What a factorisation has met on this rank.
struct LinePivots {
  Smallest<int> zero_row;     ///< the first whose pivot vanished; the solves give it 0
  Smallest<double> softness;  ///< the least pivot over the height of its column

  KOKKOS_FORCEINLINE_FUNCTION void operator+=(const LinePivots& other) {
    zero_row += other.zero_row;
    softness += other.softness;
  }
};

/// Columns in bundles that are solved in step: by a warp on a GPU, and in vector registers on a CPU.
template <class Scalar, class Device>
struct LineBundles {
  static constexpr int lanes = slice_height<Device>;
  const int* starts;  ///< bundle k has the steps from `starts[k]` up to `starts[k + 1]`
  int* rows;          ///< of each slot, or -1 for padding
  Scalar* factors;    ///< the bands of L and U around the inverse pivot, by step, then diagonal, then lane

  /// Neighbouring GPU threads move neighbouring rows of one column, and a CPU register holds one step of all.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION static int slot(int steps, int step, int lane) {
    return static_cast<int>(ell_position<Device>(steps, lanes, step, lane));
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Scalar* diagonal(int bundle, int step, int reach) const {
    return factors + ((std::int64_t{starts[bundle]} + step) * (2 * reach + 1) + reach) * lanes;
  }
};

/// Gaussian elimination without pivoting on one column, in double precision. It overwrites the bands.
template <class Scalar, class Device>
struct FactorLine {
  using Value = DoubleOf<Scalar>;
  using Bundles = LineBundles<Scalar, Device>;
  LineBands<Value> bands;
  Bundles bundles;
  int count;

  KOKKOS_FUNCTION LinePivots operator()(int column) const {
    const int bundle = column / Bundles::lanes;
    const int lane = column % Bundles::lanes;
    const int steps = bundles.starts[bundle + 1] - bundles.starts[bundle];
    const int size = bands.columns.block_size;
    const int height = column < count ? bands.columns.height(column) : 0;
    const int reach = bands.reach();
    int* rows = bundles.rows + std::int64_t{bundles.starts[bundle]} * Bundles::lanes;
    const auto row = [&](int step) -> int& { return rows[Bundles::slot(steps, step, lane)]; };
    LinePivots report;
    for (int step = 0; step < steps; ++step) {
      Scalar* stored = bundles.diagonal(bundle, step, reach) + lane;
      if (step >= height * size) {
        row(step) = -1;
        for (int d = -reach; d <= reach; ++d) stored[d * Bundles::lanes] = 0;
        continue;
      }
      row(step) = bands.columns.first_row(column, step / size) + step % size;
      Value* band = bands.diagonal(row(step));
      // In a singular column the rounding errors of all steps add up in the last pivot.
      const double noise = 16 * epsilon<Value> * (step + 1) * magnitude(band[0]);
      for (int d = Kokkos::min(reach, step); d > 0; --d) {
        const Value* earlier = bands.diagonal(row(step - d));
        band[-d] *= earlier[0];
        for (int e = 1; e <= reach; ++e) band[e - d] -= band[-d] * earlier[e];
      }
      const double pivot = magnitude(band[0]);
      report += pivot > noise ? LinePivots{{}, {pivot / height}} : LinePivots{{row(step)}, {}};
      band[0] = pivot > noise ? Value(1) / band[0] : Value(0);
      for (int d = -reach; d <= reach; ++d) stored[d * Bundles::lanes] = Scalar(d > 0 ? band[d] * band[0] : band[d]);
    }
    return report;
  }
};

/// x = weight T^-1 b, or x += that, on one bundle. The team moves the vectors, and one thread a lane substitutes.
template <class Scalar, class Device, int Columns>
struct SolveBundle {
  using Bundles = LineBundles<Scalar, Device>;
  static constexpr int lanes = Bundles::lanes;
  static constexpr int own_lanes = is_gpu<Device> ? 1 : lanes;
  Bundles bundles;
  int reach;
  Scalar* spill;  ///< for columns too tall for scratch memory
  const Scalar* b;
  Scalar* x;
  RealOf<Scalar> weight;
  bool add;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team<Device>& team, int index) const {
    if (spill != nullptr) {
      const std::int64_t first = bundles.starts[index / Columns];
      const std::int64_t steps = bundles.starts[index / Columns + 1] - first;
      run(team, index, reach, spill + (first * Columns + index % Columns * steps) * lanes);
    } else if (reach == 1) {  // as a constant, it lets the compiler unroll over the steps and load ahead
      run(team, index, 1, reinterpret_cast<Scalar*>(team.scratch));
    } else {
      run(team, index, reach, reinterpret_cast<Scalar*>(team.scratch));
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void run(const Team<Device>& team, int index, int width, Scalar* z) const {
    const int bundle = index / Columns;  // the teams of a bundle are neighbours, and share its factors in a cache
    const int column = index % Columns;
    const int steps = bundles.starts[bundle + 1] - bundles.starts[bundle];
    const int* rows = bundles.rows + std::int64_t{bundles.starts[bundle]} * lanes;
    for (int s = team.rank(); s < steps * lanes; s += team.size())
      z[s] = rows[s] >= 0 ? b[rows[s] * Columns + column] : Scalar(0);
    team.barrier();
    if (team.rank() < lanes) substitute(bundles.diagonal(bundle, 0, width) + team.rank(), steps, width, team.rank(), z);
    team.barrier();
    for (int s = team.rank(); s < steps * lanes; s += team.size()) {
      if (const int i = rows[s] * Columns + column; i >= 0) x[i] = add ? x[i] + weight * z[s] : weight * z[s];
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION static void substitute(const Scalar* factors, int steps, int width, int first_lane,
                                                     Scalar* z) {
    const auto factor = [&](int step, int d) { return factors + (std::int64_t{step} * (2 * width + 1) + d) * lanes; };
    const auto at = [&](int step) { return z + Bundles::slot(steps, step, first_lane); };
    const auto eliminate = [&](int step, int d) {
      SPARGO_INDEPENDENT
      for (int lane = 0; lane < own_lanes; ++lane) at(step)[lane] -= factor(step, d)[lane] * at(step + d)[lane];
    };
    for (int step = 1; step < steps; ++step) {
      for (int d = Kokkos::min(width, step); d > 0; --d) eliminate(step, -d);
    }
    for (int step = steps - 1; step >= 0; --step) {
      SPARGO_INDEPENDENT
      for (int lane = 0; lane < own_lanes; ++lane) at(step)[lane] *= factor(step, 0)[lane];
      for (int d = Kokkos::min(width, steps - 1 - step); d > 0; --d) eliminate(step, d);
    }
  }
};

/// The first step of each bundle. An odd number of steps keeps the lanes of a warp in different banks of memory.
template <class Device>
SPARGO_LAUNCHER Array<int, Device> bundle_starts(const MeshColumns<Device>& columns) {
  constexpr int lanes = slice_height<Device>;
  const int count = columns.count();
  const Array<int, Device> starts(columns.context, "spargo::lines::starts", divide_up(count, lanes) + 1);
  const ColumnLists lists = columns.lists();
  int* steps = starts.data();
  for_each(
      columns.context, "spargo::lines::bundle", divide_up(count, lanes),
      KOKKOS_LAMBDA(int bundle) {
        int tallest = 0;
        for (int column = bundle * lanes; column < Kokkos::min(count, (bundle + 1) * lanes); ++column)
          tallest = Kokkos::max(tallest, lists.height(column));
        steps[bundle] = (tallest * lists.block_size) | 1;
      },
      lanes);
  return starts;
}

/// The LU factors of the block-tridiagonal matrices of all columns of this rank. Copies share them.
template <class Scalar, class Device>
class LineFactors {
  using Value = DoubleOf<Scalar>;
  using Bundles = LineBundles<Scalar, Device>;

 public:
  explicit LineFactors(const MeshColumns<Device>& columns) : columns_(columns), starts_(bundle_starts(columns)) {
    const Lengths steps = lengths_to_offsets(columns.context, starts_);
    if (steps.longest > Layout::most_local_rows / Bundles::lanes)
      fail("a column of {} nodes is too tall for a line solve", columns.tallest);
    rows_ = {columns.context, "spargo::lines::rows", steps.total * Bundles::lanes};
    factors_ = {columns.context, "spargo::lines::factors", rows_.size() * (2 * reach() + 1)};
    scratch_bytes_ = steps.longest * Bundles::lanes * sizeof(Scalar);
    if (scratch_bytes_ > team_scratch_limit) {
      spill_ = {columns.context, "spargo::lines::spill", rows_.size()};
      scratch_bytes_ = 0;
    }
  }

  [[nodiscard]] const Context<Device>& context() const { return columns_.context; }

  /// Calls `write(bands)`, which is to fill the band of every row from a kernel, and factors them.
  template <class Write>
  LinePivots factor(const Write& write) const {
    const Array<Value, Device> values(columns_.context, "spargo::lines::bands",
                                      columns_.nodes.size() * columns_.block_size * (2 * reach() + 1));
    const LineBands<Value> bands{columns_.lists(), values.data()};
    write(bands);
    return reduce<LinePivots>(columns_.context, "spargo::lines::factor", bundle_count() * Bundles::lanes,
                              FactorLine<Scalar, Device>{bands, bundles(), columns_.count()},
                              16 * columns_.tallest + 1);
  }

  /// x = weight T^-1 b, or x += that if `add`. x may be b. Both have `Columns` interleaved vectors.
  template <int Columns = 1>
  void solve(const Scalar* b, Scalar* x, double weight = 1, bool add = false) const {
    const auto spill =
        Columns == 1 ? spill_ : decltype(spill_)(context().pooled(), "spargo::lines::spill", spill_.size() * Columns);
    const std::size_t row_bytes = (2 * reach() + 1 + (add ? 3 : 2) * Columns) * sizeof(Scalar) + sizeof(int);
    for_each_team(columns_.context, Traffic("spargo::lines::solve", rows_.size(), row_bytes),
                  {bundle_count() * Columns, 128, scratch_bytes_},
                  SolveBundle<Scalar, Device, Columns>{bundles(), reach(), spill.data(), b, x,
                                                       static_cast<RealOf<Scalar>>(weight), add});
  }

 private:
  [[nodiscard]] int reach() const { return LineBands<Value>{columns_.lists(), nullptr}.reach(); }
  [[nodiscard]] int bundle_count() const { return static_cast<int>(starts_.size()) - 1; }
  [[nodiscard]] Bundles bundles() const { return {starts_.data(), rows_.data(), factors_.data()}; }

  MeshColumns<Device> columns_;
  Array<int, Device> starts_;
  Array<int, Device> rows_;
  Array<Scalar, Device> factors_;
  Array<Scalar, Device> spill_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace spargo::detail
