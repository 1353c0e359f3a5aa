#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <numeric>
#include <spargo/sparse/vector_assembler.hpp>
#include <vector>

#include "basis.hpp"
#include "mesh.hpp"

namespace high_order {

/// Reads a vector at the nodes of elements, in a kernel.
template <class Scalar>
struct NodeValues {
  const int* unknowns;  ///< the local one of each slot, or -1
  const Scalar* owned;
  const Scalar* ghosts;
  int owned_count;

  KOKKOS_FORCEINLINE_FUNCTION Scalar operator()(std::int64_t position) const {
    const int i = unknowns[position];
    return i < 0 ? Scalar(0) : i < owned_count ? owned[i] : ghosts[i - owned_count];
  }
};

/// The global unknown of every node of every element.
template <int Degree>
spargo::Array<GlobalIndex> list_unknowns(const Mesh& mesh, const spargo::Context<>& context) {
  constexpr int nodes = (Degree + 1) * (Degree + 1) * (Degree + 1);
  const spargo::Array<GlobalIndex> unknowns(context, "unknowns", std::int64_t{nodes} * lanes * mesh.batches());
  GlobalIndex* unknown = unknowns.data();
  spargo::for_each(
      context, "high_order::unknowns", unknowns.size(), KOKKOS_LAMBDA(std::int64_t k) {
        const auto slot = Slot<nodes>::at(k);
        unknown[k] = unknown_of<Degree>(mesh, slot.element, slot.item);
      });
  return unknowns;
}

inline spargo::Array<int> localize(const spargo::Array<GlobalIndex>& unknowns, const spargo::IndexMap& map,
                                   const spargo::Context<>& context) {
  const spargo::Array<int> result(context, "local unknowns", unknowns.size());
  const GlobalIndex* global = unknowns.data();
  int* local = result.data();
  spargo::for_each(
      context, "high_order::localize", result.size(),
      KOKKOS_LAMBDA(std::int64_t k) { local[k] = global[k] < 0 ? -1 : map.local(global[k]); });
  return result;
}

/// The ways from a vector to the nodes of elements, and back. They go through index lists, as on an unstructured mesh.
template <class Scalar>
class ElementVectors {
 public:
  using Vector = spargo::Vector<Scalar>;

  /// `unknowns` has the global one of each slot, or -1.
  ElementVectors(const spargo::Halo<>& halo, const spargo::Array<GlobalIndex>& unknowns,
                 const spargo::Context<>& context)
      : context_(context),
        halo_(halo),
        unknowns_(localize(unknowns, halo.map(), context)),
        assembler_(halo.layout(), unknowns, context),
        ghosts_(context, "ghosts", halo.ghost_count()),
        contributions_(context, "contributions", unknowns.size()) {}

  [[nodiscard]] const spargo::Context<>& context() const { return context_; }
  [[nodiscard]] const spargo::Layout& layout() const { return halo_.layout(); }
  /// The nodes of all local elements, counted once for each element.
  [[nodiscard]] std::int64_t slots() const { return unknowns_.size(); }
  [[nodiscard]] const int* unknowns() const { return unknowns_.data(); }

  /// Fetches the ghosts of x. Collective.
  [[nodiscard]] NodeValues<Scalar> read(const Vector& x) const {
    halo_.forest().broadcast(x.data(), ghosts_.data());
    return {unknowns_.data(), x.data(), ghosts_.data(), halo_.owned()};
  }

  /// Where a kernel leaves one number for each slot.
  [[nodiscard]] Scalar* contributions() const { return contributions_.data(); }
  /// Overwrites y with their sums, in a fixed order and without atomics. Collective.
  void assemble(const Vector& y) const { assembler_.assemble(contributions_, y); }

 private:
  spargo::Context<> context_;
  spargo::Halo<> halo_;
  spargo::Array<int> unknowns_;
  spargo::VectorAssembler<Scalar> assembler_;
  spargo::Array<Scalar> ghosts_;
  spargo::Array<Scalar> contributions_;
};

/// Continuous elements of one degree.
template <int Degree, class Scalar>
class Space : public ElementVectors<Scalar> {
 public:
  static constexpr int n = Degree + 1;
  static constexpr int nodes = n * n * n;

  Space(const Mesh& mesh, const spargo::Communicator& communicator, const spargo::Context<>& context)
      : ElementVectors<Scalar>(make_halo(mesh, communicator, context), list_unknowns<Degree>(mesh, context), context),
        mesh_(mesh) {}

  [[nodiscard]] const Mesh& mesh() const { return mesh_; }

 private:
  /// The ghosts are the plane of nodes below a rank's layers.
  static spargo::Halo<> make_halo(const Mesh& mesh, const spargo::Communicator& communicator,
                                  const spargo::Context<>& context) {
    const GlobalIndex inner = Degree * mesh.size - 1;
    const auto first_unknown = [&](int layer) { return std::min<GlobalIndex>(Degree * layer, inner) * inner * inner; };
    const GlobalIndex first = first_unknown(mesh.first_layer);
    std::vector<GlobalIndex> below(first > 0 && mesh.layers > 0 ? inner * inner : 0);
    std::iota(below.begin(), below.end(), first - inner * inner);
    return {spargo::Layout::from_local_size(communicator, first_unknown(mesh.first_layer + mesh.layers) - first), below,
            context};
  }

  Mesh mesh_;
};

/// The functions of degree `Low` at the nodes of degree `High`.
template <int Low, int High, class Scalar>
struct Embedding {
  Scalar weights[High + 1][Low + 1] = {};

  Embedding() {
    for (int i = 0; i <= High; ++i) {
      for (int j = 0; j <= Low; ++j) weights[i][j] = Scalar(lagrange(rule<Low>().nodes, j, rule<High>().nodes[i]));
    }
  }
};

/// Calls `body(element)` for all elements of all batches.
template <class Body>
void for_each_element(const Mesh& mesh, const spargo::Context<>& context, const char* label, const Body& body) {
  spargo::for_each(context, label, mesh.batches() * lanes, body, 256);
}

/// Writes a function of the lower degree in the basis of the higher. Each element sets the nodes that it owns.
template <int Low, int High, class Scalar>
void prolong(const Space<Low, Scalar>& low, const Space<High, Scalar>& high, const Embedding<Low, High, Scalar>& table,
             const spargo::Vector<Scalar>& from, const spargo::Vector<Scalar>& to) {
  constexpr int m = Low + 1;
  constexpr int n = High + 1;
  const NodeValues<Scalar> coarse = low.read(from);
  const int* unknown = high.unknowns();
  Scalar* fine = to.data();
  for_each_element(
      low.mesh(), low.context(), "high_order::prolong", KOKKOS_LAMBDA(int element) {
        Scalar u[m * m * m];
        SPARGO_UNROLL
        for (int j = 0; j < m * m * m; ++j) u[j] = coarse(Slot<m * m * m>{element, j}.position());
        for (int c = 1; c < n; ++c) {
          Scalar plane[m * m] = {};
          SPARGO_UNROLL
          for (int j = 0; j < m * m * m; ++j) plane[j % (m * m)] += table.weights[c][j / (m * m)] * u[j];
          for (int b = 1; b < n; ++b) {
            Scalar line[m] = {};
            SPARGO_UNROLL
            for (int j = 0; j < m * m; ++j) line[j % m] += table.weights[b][j / m] * plane[j];
            for (int a = 1; a < n; ++a) {
              Scalar value = 0;
              SPARGO_UNROLL
              for (int j = 0; j < m; ++j) value += table.weights[a][j] * line[j];
              const int i = unknown[Slot<n * n * n>{element, (c * n + b) * n + a}.position()];
              if (i >= 0) fine[i] = value;
            }
          }
        }
      });
}

/// The transpose of `prolong`.
template <int Low, int High, class Scalar>
void restrict_to(const Space<Low, Scalar>& low, const Space<High, Scalar>& high,
                 const Embedding<Low, High, Scalar>& table, const spargo::Vector<Scalar>& from,
                 const spargo::Vector<Scalar>& to) {
  constexpr int m = Low + 1;
  constexpr int n = High + 1;
  const int* unknown = high.unknowns();
  const Scalar* fine = from.data();
  Scalar* out = low.contributions();
  for_each_element(
      low.mesh(), low.context(), "high_order::restrict", KOKKOS_LAMBDA(int element) {
        Scalar u[m * m * m] = {};
        for (int c = 1; c < n; ++c) {
          Scalar plane[m * m] = {};
          for (int b = 1; b < n; ++b) {
            Scalar line[m] = {};
            for (int a = 1; a < n; ++a) {
              const int i = unknown[Slot<n * n * n>{element, (c * n + b) * n + a}.position()];
              const Scalar value = i >= 0 ? fine[i] : Scalar(0);
              SPARGO_UNROLL
              for (int j = 0; j < m; ++j) line[j] += table.weights[a][j] * value;
            }
            SPARGO_UNROLL
            for (int j = 0; j < m * m; ++j) plane[j] += table.weights[b][j / m] * line[j % m];
          }
          SPARGO_UNROLL
          for (int j = 0; j < m * m * m; ++j) u[j] += table.weights[c][j / (m * m)] * plane[j % (m * m)];
        }
        SPARGO_UNROLL
        for (int j = 0; j < m * m * m; ++j) out[Slot<m * m * m>{element, j}.position()] = u[j];
      });
  low.assemble(to);
}

}  // namespace high_order
