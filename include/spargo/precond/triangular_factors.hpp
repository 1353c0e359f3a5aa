#pragma once

#include <Kokkos_Core.hpp>
#include <array>
#include <cstdint>
#include <optional>
#include <spargo/direct/new_values.hpp>
#include <spargo/precond/elimination.hpp>
#include <spargo/sparse/substitution.hpp>
#include <string_view>
#include <type_traits>
#include <utility>

namespace spargo {

/// How a triangular system is solved in parallel.
enum class TriangularSolve : std::uint8_t {
  levels,   ///< exactly, in the order of the matrix; rows that do not depend on each other run together
  colours,  ///< exactly, after reordering by colour: far more parallel, but a weaker preconditioner
  sweeps    ///< roughly, by a few Jacobi sweeps
};
constexpr auto words(TriangularSolve /*unused*/) { return std::array{"levels", "colours", "sweeps"}; }

namespace detail {

/// One Jacobi sweep on a triangular system, from `old` or from zero if that is null.
template <class Scalar, class Device>
SPARGO_LAUNCHER void sweep_triangle(const Context<Device>& context, int rows, const TriangularSystem<Scalar>& system,
                                    const std::type_identity_t<Scalar>* old) {
  for_each(
      context, "spargo::triangle::sweep", rows,
      KOKKOS_LAMBDA(int row) {
        const int size = system.block_size;
        const int i = size == 1 ? row : row / size;
        const int r = row - i * size;
        Scalar sum = system.right_hand_side(size, i, r);
        if (old != nullptr) {
          const NodeList list = system.triangle.lists[i];
          for (int k = 0; k < list.size; ++k)
            sum -=
                row_times(block_row(system.triangle.blocks, size, list.start + k, r), size, old + list.nodes[k] * size);
        }
        (system.result != nullptr ? system.result[system.to_old(i) * size + r] : system.x[row]) = sum;
      },
      8);
}

/// Throws unless the rows of every rank are whole blocks of a size that factors can have.
inline void require_split_blocks(const Layout& rows, int block_size, std::string_view who) {
  if (block_size < 1 || block_size > largest_split_block)
    fail("{}: block_size is {}, but must be 1 to {}", who, block_size, largest_split_block);
  static_cast<void>(rows.scaled(1, block_size));
}

/// The graph of a rank's own blocks, unless they are more than the factors can number.
template <class Device, class Index, class Offset>
Graph<Device> graph_to_factor(const Pattern<Device, Index, Offset>& pattern, int block_size, std::string_view who) {
  if (!std::in_range<int>(pattern.entries() / block_size / block_size)) {
    fail(
        "{}: {} entries are too many for one rank, whose factors hold under 2^31 blocks. Use more ranks or spargo::Amg",
        who, pattern.entries());
  }
  return node_graph(pattern, block_size);
}

/// D (I + L) (I + U) on a rank's own rows, with the means to solve with it: what ILU and Gauss-Seidel have in common.
template <ScalarType Scalar, DeviceType Device>
class TriangularFactors {
 public:
  /// `graph` is the pattern, in the numbering of `ordering`. With `solve_sweeps` above 0, solves are Jacobi sweeps;
  /// then there is a schedule only if `needs_schedule`.
  TriangularFactors(const Graph<Device>& graph, const Ordering<Device>& ordering, int block_size, int solve_sweeps = 0,
                    bool needs_schedule = true)
      : schedule_(needs_schedule || solve_sweeps == 0
                      ? std::optional(NodeSchedule<Device>(graph, elimination_work<Scalar>(block_size)))
                      : std::nullopt),
        split_(arrange(graph, ordering, schedule_ ? schedule_->ordering() : Ordering<Device>(), block_size)),
        solve_sweeps_(solve_sweeps) {
    if (solve_sweeps == 0) {
      substitution_.emplace(split_);
    } else {
      for (Array<Scalar, Device>& iterate : iterates_) iterate = {graph.context, "spargo::iterate", split_.rows()};
    }
  }

  [[nodiscard]] const SplitMatrix<Scalar, Device>& split() const { return split_; }

  /// Takes the values of A, or throws if one is not finite.
  template <class Matrix>
  void load(const Matrix& A, DiagonalBoost boost, std::string_view who) const {
    refuse_non_finite_row(load_split(A.on(split_.context), split_, boost), A.row_layout(), who);
  }

  /// Turns the loaded matrix into its incomplete factors. Like the next two, it returns the first bad node.
  [[nodiscard]] Smallest<int> factorize(bool needs_positive) const {
    return eliminate(split_, &*schedule_, split_.upper.data(), needs_positive);
  }
  /// Eliminates all rows at once, with an earlier guess of U.
  [[nodiscard]] Smallest<int> factorize_with(const Array<Scalar, Device>& U, bool needs_positive) const {
    return eliminate<Scalar, Device>(split_, nullptr, U.data(), needs_positive);
  }
  /// Only divides each row by its diagonal block.
  [[nodiscard]] Smallest<int> divide_by_diagonal() const { return factorize_with({}, false); }

  void solve(const Scalar* r, Scalar* z) const {
    substitution_ ? substitution_->solve(split_, *schedule_, r, z, false) : sweep(r, z);
  }
  /// Solves with D (I + L), by substitution.
  void solve_lower(const Scalar* r, Scalar* z) const { substitution_->solve(split_, *schedule_, r, z, true); }

 private:
  static SplitMatrix<Scalar, Device> arrange(const Graph<Device>& graph, const Ordering<Device>& given,
                                             const Ordering<Device>& scheduled, int block_size) {
    return {renumbered(graph, scheduled), compose(graph.context, given, scheduled), block_size};
  }

  void sweep(const Scalar* r, Scalar* z) const {
    const SplitArrays<Scalar> F = split_.arrays();
    Scalar* c = iterates_[0].data();
    Scalar* spare = iterates_[1].data();
    Scalar* other = iterates_[2].data();
    sweep_triangle<Scalar>(split_.context, split_.rows(), {F.block_size, F.lower, F.to_old, F.diagonal, r, c, nullptr},
                           nullptr);
    for (const bool is_upper : {false, true}) {
      const Scalar* old = c;
      for (int done = 1; done <= solve_sweeps_; ++done) {
        Scalar* result = is_upper && done == solve_sweeps_ ? z : nullptr;
        sweep_triangle<Scalar>(split_.context, split_.rows(),
                               {F.block_size, is_upper ? F.upper : F.lower, F.to_old, nullptr, c, spare, result}, old);
        old = spare;
        std::swap(spare, other);
      }
      std::swap(c, other);  // the last iterate is the next right-hand side
    }
  }

  std::optional<NodeSchedule<Device>> schedule_;
  SplitMatrix<Scalar, Device> split_;
  int solve_sweeps_;
  std::optional<Substitution<Scalar, Device>> substitution_;
  std::array<Array<Scalar, Device>, 3> iterates_;
};

}  // namespace detail
}  // namespace spargo
