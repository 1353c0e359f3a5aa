#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/precond/subdomains.hpp>
#include <spargo/sparse/coo_plan.hpp>

// Several overlapping subdomains on one rank, grown on the device.

namespace spargo::detail {

/// Row i lists the subdomains that node i is in, ascending. An entry is a copy of a node.
template <class Device>
using Memberships = Pattern<Device, int, int>;

/// `Memberships` for kernels.
struct MemberLists {
  const int* offsets;
  const int* subdomains;

  /// The copy of `node` in `subdomain`, or -1.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int find(int node, int subdomain) const {
    for (int copy = offsets[node]; copy < offsets[node + 1]; ++copy) {
      if (subdomains[copy] == subdomain) return copy;
    }
    return -1;
  }
};

/// From pairs of a node and a subdomain, which may repeat.
template <class Device>
Memberships<Device> memberships(const Context<Device>& context, int node_count, int subdomain_count,
                                const Array<int, Device>& nodes, const Array<int, Device>& subdomains) {
  return sort_triplets<int, int>(context, LocalIndices<Device>{Halo<Device>(node_count), nodes},
                                 LocalIndices<Device>{Halo<Device>(subdomain_count), subdomains})
      .pattern;
}

/// Adds to each subdomain the nodes that its rows read.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Memberships<Device> grown(const Memberships<Device>& old, const Pattern<Device, Index, Offset>& A,
                                          int block_size) {
  const Context<Device>& context = A.context;
  const int n = old.local_rows();
  const MemberLists members{old.offsets.data(), old.indices.data()};
  const Offset* offset = A.offsets.data();
  const Index* column = A.indices.data();
  // Counts the pairs that a node gives rise to, and lists them if there is a place.
  const auto visit = KOKKOS_LAMBDA(int node, int* nodes, int* subdomains) {
    int count = 0;
    for (int copy = members.offsets[node]; copy < members.offsets[node + 1]; ++copy) {
      const int subdomain = members.subdomains[copy];
      if (nodes != nullptr) nodes[count] = node;
      const int first = count++;
      for (Offset k = offset[node * block_size]; k < offset[(node + 1) * block_size]; ++k) {
        const int neighbour = static_cast<int>(column[k]) / block_size;
        if (members.find(neighbour, subdomain) >= 0) continue;
        if (nodes != nullptr) nodes[count] = neighbour;
        ++count;
      }
      for (int k = first; k < count && nodes != nullptr; ++k) subdomains[k] = subdomain;
    }
    return count;
  };
  const int cost = A.typical_row() * block_size;
  const Array<int, Device> starts(context, "spargo::schwarz::starts", n + 1);
  int* start = starts.data();
  for_each(
      context, "spargo::schwarz::count", n, KOKKOS_LAMBDA(int node) { start[node] = visit(node, nullptr, nullptr); },
      cost);
  const std::int64_t pairs = lengths_to_offsets(context, starts).total;
  const Array<int, Device> nodes(context, "spargo::schwarz::nodes", pairs);
  const Array<int, Device> subdomains(context, "spargo::schwarz::subdomains", pairs);
  int* node_of = nodes.data();
  int* subdomain_of = subdomains.data();
  for_each(
      context, "spargo::schwarz::grow", n,
      KOKKOS_LAMBDA(int node) { visit(node, node_of + start[node], subdomain_of + start[node]); }, cost);
  return memberships(context, n, old.columns.size(), nodes, subdomains);
}

/// Cuts `nodes` nodes into `count` runs of nearly one length.
template <class Device>
SPARGO_LAUNCHER Array<int, Device> even_runs(const Context<Device>& context, int nodes, int count) {
  const Array<int, Device> parts(context, "spargo::schwarz::partition", nodes);
  int* part = parts.data();
  for_each(
      context, "spargo::schwarz::partition", nodes,
      KOKKOS_LAMBDA(int node) { part[node] = static_cast<int>(std::int64_t{node} * count / nodes); });
  return parts;
}

/// `inner` with each item replaced by what `outer` has at that place.
template <class T, class Device>
Array<T, Device> looked_up(const Context<Device>& context, const Array<T, Device>& outer,
                           const Array<T, Device>& inner) {
  const Array<T, Device> items(context, "spargo::schwarz::composed", inner.size());
  gather(context, outer.data(), inner, items.data());
  return items;
}

/// Splits the subdomain of a rank, whose overlap is `layers` deep, into `count` with that overlap. `partition` has the
/// subdomain of each owned node. They follow one another in the result, each with its rows in their former order.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Subdomains<Device, Index, Offset> split_subdomain(Subdomains<Device, Index, Offset> whole,
                                                                  const Array<int, Device>& partition, int count,
                                                                  int layers, int block_size) {
  const Pattern<Device, Index, Offset> A = whole.blocks.pattern;
  const Context<Device>& context = A.context;
  const int first_owned = element(context, whole.homes, 0);
  Memberships<Device> members = memberships(context, A.local_rows() / block_size, count,
                                            ascending(context, partition.size(), first_owned / block_size), partition);
  for (int layer = 0; layer < layers; ++layer) {
    const std::int64_t before = members.entries();
    members = grown(members, A, block_size);
    if (members.entries() == before) break;
  }

  const Layout layout(members.entries() * block_size);
  const Array<int, Device> order = group_by_key<int>(context, members.indices, count).items;
  const Array<int, Device> places(context, "spargo::schwarz::places", order.size());
  scatter(context, ascending(context, order.size(), 0).data(), order, places.data());
  const Array<int, Device> nodes = looked_up(context, entry_rows(members), order);
  const Array<int, Device> subdomains = looked_up(context, members.indices, order);

  const MemberLists lists{members.offsets.data(), members.indices.data()};
  const int* place = places.data();
  const auto row_in = KOKKOS_LAMBDA(int subdomain, int old_row) {
    const int copy = lists.find(old_row / block_size, subdomain);
    return copy < 0 ? -1 : place[copy] * block_size + old_row % block_size;
  };
  const Array<int, Device> rows(context, "spargo::schwarz::rows", layout.local_size());
  const int* node = nodes.data();
  const int* subdomain_of = subdomains.data();
  const int* part = partition.data();
  int* row = rows.data();
  int* home = whole.homes.data();
  for_each(
      context, "spargo::schwarz::rows", layout.local_size(),
      KOKKOS_LAMBDA(int i) { row[i] = node[i / block_size] * block_size + i % block_size; });
  for_each(
      context, "spargo::schwarz::homes", static_cast<int>(whole.homes.size()),
      KOKKOS_LAMBDA(int i) { home[i] = row_in(part[i / block_size], first_owned + i); });
  const auto blocks = extract_rows(
      A, rows, layout, Halo<Device>(layout),
      KOKKOS_LAMBDA(int i, int j) { return row_in(subdomain_of[i / block_size], j); });
  whole.blocks = {blocks.pattern, looked_up(context, whole.blocks.sources, blocks.sources)};
  whole.rows = looked_up(context, whole.rows, rows);
  return whole;
}

}  // namespace spargo::detail
