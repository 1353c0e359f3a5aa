#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <spargo/autodiff/batch_plan.hpp>
#include <spargo/autodiff/elements.hpp>
#include <spargo/autodiff/fixed_unknowns.hpp>
#include <spargo/core/region.hpp>
#include <spargo/krylov/operator.hpp>
#include <string_view>
#include <vector>

namespace spargo {

/// How much work space an `ElementAssembler` takes.
struct ElementAssemblerOptions {
  std::optional<int> batch_values{};

  template <class List>
  void fields(List& list) {
    list("batch-values", batch_values, "The most entries of element matrices that exist at a time");
  }
};

/// A nonlinear function F that is a sum over elements, with its exact Jacobian. It is a problem for `Newton`.
///
/// Each rank gives its own elements, which may touch the unknowns of any rank. Sums run in a fixed order and without
/// atomics. All calls are collective. Copies share their state.
template <RealScalar Scalar = double, DeviceType Device = DefaultDevice, std::signed_integral Offset = int>
class ElementAssembler {
 public:
  using scalar_type = Scalar;
  using device_type = Device;
  using vector_type = Vector<Scalar, Device>;
  using matrix_type = CrsMatrix<Scalar, Device, int, Offset>;

  /// `sets` are one or more `Elements`, on one execution space instance. `layout` may be a plain number of unknowns.
  ElementAssembler(const Layout& layout, const std::vector<ElementSet<Scalar, Device>>& sets,
                   ElementAssemblerOptions options = {})
      : state_(layout.communicator().collectively([&] { return set_up(layout, sets, options); })) {}

  [[nodiscard]] const Context<Device>& context() const { return state_->context; }
  [[nodiscard]] const Layout& layout() const { return state_->columns.halo.layout(); }

  /// Holds x[rows[k]] at values[k], in place of any earlier conditions. The residual there is `diagonal` times x minus
  /// the value, and elements read the value and not x, so the Jacobian keeps its symmetry. Choose `diagonal` like that
  /// of the other rows. The rows may belong to any rank; negative ones are ignored, and a repeated one gets the mean.
  template <IndexList RowList>
  void fix(const RowList& rows, const Array<Scalar, Device>& values, Scalar diagonal = 1) const {
    if (diagonal == 0 || !is_finite(diagonal)) fail("ElementAssembler: a fixed row's diagonal cannot be {}", diagonal);
    state_->fixed = detail::collect_fixed(context().pooled(), layout(), rows, values);
    state_->fixed.diagonal = diagonal;
    state_->fixed_entries.reset();
    context().fence();
  }

  /// Holds them at zero.
  template <IndexList RowList>
  void fix(const RowList& rows, Scalar diagonal = 1) const {
    fix(rows, filled<Scalar>(context().pooled(), "spargo::zeros", rows.size(), 0), diagonal);
  }

  /// Gives the fixed unknowns of x their values.
  void impose(const vector_type& x) const {
    require_layout(x.layout(), layout(), "x");
    detail::set_fixed(context(), state_->fixed, x.data(), 1);
  }

  /// f = F(x). f may be x.
  void residual(const vector_type& x, const vector_type& f) const {
    const Region region("spargo::elements::residual");
    const auto at = with_ghosts(x, 1);
    sum_outputs(x, -1, f,
                [&](const Part& part, Scalar* results) { part.loops->residuals(part.columns, at.data(), results); });
  }

  /// The Jacobian at x. Each call overwrites and returns the same matrix, whose pattern the first call finds.
  const matrix_type& jacobian(const vector_type& x) const {
    const Region region("spargo::elements::jacobian");
    State& s = *state_;
    if (!s.fixed_entries) layout().communicator().collectively([&] { plan_matrix(); });
    const auto at = with_ghosts(x, 1);
    const Array<Scalar, Device> matrices(context().pooled(), "spargo::elements::matrices", s.largest_batch);
    const auto compute = [&](std::size_t b) {
      const detail::ElementBatch& batch = s.batches[b];
      const Part& part = s.parts[batch.set];
      part.loops->jacobians(part.columns, at.data(), batch.first, batch.size, matrices.data());
      return matrices.data();
    };
    s.plan->apply(compute, s.J.values());
    scatter(context(), s.fixed_entries->values.data(), s.fixed_entries->positions, s.J.values().data());
    return s.J;
  }

  /// The Jacobian at the present x, as an operator that stores no matrix: each product differentiates the elements in
  /// one direction.
  [[nodiscard]] MatrixFree<Scalar, Device> linearized(const vector_type& x) const {
    const auto apply = [self = *this, at = with_ghosts(x, 1)](const vector_type& v, const vector_type& y) {
      const Region region("spargo::elements::product");
      const auto direction = self.with_ghosts(v, 0);
      self.sum_outputs(v, 0, y, [&](const Part& part, Scalar* results) {
        part.loops->products(part.columns, at.data(), direction.data(), results);
      });
    };
    return {layout(), apply, context()};
  }

 private:
  struct Part {
    std::shared_ptr<const detail::ElementLoops<Scalar>> loops;
    const int* columns;
    std::int64_t first_output;
  };

  struct State {
    Context<Device> context;
    detail::LocalIndices<Device> columns;
    detail::LocalIndices<Device> rows;
    VectorAssembler<Scalar, Device, Offset> vector_assembler;
    std::vector<Part> parts{};
    std::vector<detail::ElementBatch> batches{};
    std::int64_t largest_batch = 0;
    detail::FixedUnknowns<Scalar, Device> fixed{};
    std::optional<detail::BatchPlan<Device, Offset>> plan{};
    std::optional<detail::FixedEntries<Scalar, Device, Offset>> fixed_entries{};
    matrix_type J{};
  };

  static std::shared_ptr<State> set_up(const Layout& layout, const std::vector<ElementSet<Scalar, Device>>& sets,
                                       ElementAssemblerOptions options) {
    // A CPU's batch stays in its last cache, and a GPU's is worth its two launches.
    const int batch_values = options.batch_values.value_or(is_gpu<Device> ? 1 << 25 : 1 << 21);
    if (batch_values < 1) fail("ElementAssembler: batch_values is {}, but must be positive", batch_values);
    if (sets.empty()) fail("ElementAssembler: give it at least one set of elements, which may be empty");
    const Context<Device>& context = sets.front().context;
    std::vector<Array<GlobalIndex, Device>> inputs;
    std::vector<Array<GlobalIndex, Device>> outputs;
    for (const auto& set : sets) {
      check(set, context);
      inputs.push_back(set.inputs);
      outputs.push_back(set.outputs);
    }
    const auto localize = [&](const Array<GlobalIndex, Device>& list, std::string_view what) {
      return detail::localize(context, layout, list.size(), detail::global_indices<Device>(list), what);
    };
    const auto all_outputs = detail::concatenated(context.pooled(), outputs);
    auto state = std::make_shared<State>(State{context,
                                               localize(detail::concatenated(context.pooled(), inputs), "input"),
                                               localize(all_outputs, "output"),
                                               {layout, all_outputs, context}});
    divide(*state, sets, batch_values);
    return state;
  }

  static void check(const ElementSet<Scalar, Device>& set, const Context<Device>& context) {
    const detail::ElementLoops<Scalar>& loops = *set.loops;
    if (!(set.context.space() == context.space()))
      fail("ElementAssembler: all elements must be made on the same execution space instance");
    if (set.inputs.size() != std::int64_t{loops.count} * loops.inputs ||
        set.outputs.size() != std::int64_t{loops.count} * loops.outputs) {
      fail("ElementAssembler: {} inputs and {} outputs were listed, for a kernel that has {} and {} in each element",
           set.inputs.size(), set.outputs.size(), loops.inputs, loops.outputs);
    }
  }

  /// Finds each set's part of the index lists, and cuts it into batches of at least one element.
  static void divide(State& s, const std::vector<ElementSet<Scalar, Device>>& sets, int batch_values) {
    const int* column = s.columns.indices.data();
    const int* row = s.rows.indices.data();
    for (const auto& set : sets) {
      const auto& loops = *set.loops;
      const int most = std::max(1, batch_values / (loops.inputs * loops.outputs));
      const int index = static_cast<int>(s.parts.size());
      s.parts.push_back({set.loops, column, row - s.rows.indices.data()});
      for (int first = 0, size = 0; first < loops.count; first += size) {
        size = std::min(most, loops.count - first);
        s.batches.push_back({index, first, size, loops.inputs, loops.outputs, column, row});
        s.largest_batch = std::max(s.largest_batch, s.batches.back().values());
        column += size * loops.inputs;
        row += size * loops.outputs;
      }
    }
  }

  void plan_matrix() const {
    State& s = *state_;
    const bool is_first = !s.plan;
    if (is_first) {
      s.plan.emplace(context(), s.batches, s.rows.halo, s.columns.halo);
      s.J = matrix_type(s.plan->pattern());
    }
    s.fixed_entries = detail::find_fixed_entries(s.J.pattern(), s.fixed);
    context().fence();
    if (is_first && !context().is_pooled()) context().pool()->trim();  // of what sorting took
  }

  /// What the elements read: x and its ghosts, with `of_values` times their values at fixed unknowns, and a zero at -1.
  [[nodiscard]] Array<Scalar, Device> with_ghosts(const vector_type& x, int of_values) const {
    require_layout(x.layout(), layout(), "x");
    const Halo<Device>& halo = state_->columns.halo;
    const Array<Scalar, Device> padded(context().pooled(), "spargo::elements::state", halo.size() + 1);
    Array<Scalar, Device> local = padded.slice(1, halo.size());
    fill(context(), padded.slice(0, 1), 0);
    copy(context(), x.values(), local);
    detail::set_fixed(context(), state_->fixed, local.data(), of_values);
    halo.exchange(local);
    return local;
  }

  /// y = the sum of what `evaluate(part, results)` writes; at fixed unknowns, what `set_fixed` makes of x.
  template <class Evaluate>
  void sum_outputs(const vector_type& x, int of_values, const vector_type& y, const Evaluate& evaluate) const {
    const Array<Scalar, Device> held(context().pooled(), "spargo::elements::held", state_->fixed.rows.size());
    gather(context(), x.data(), state_->fixed.rows, held.data());  // y may be x
    const Array<Scalar, Device> results(context().pooled(), "spargo::elements::results", state_->rows.indices.size());
    for (const Part& part : state_->parts) evaluate(part, results.data() + part.first_output);
    state_->vector_assembler.assemble(results, y);
    detail::set_fixed(context(), state_->fixed, y.data(), of_values, held.data());
  }

  std::shared_ptr<State> state_;
};

}  // namespace spargo
