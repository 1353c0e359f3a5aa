#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <bit>
#include <spargo/dense/multi_vector.hpp>
#include <vector>

// `Width` interleaved columns are one ordinary `Vector` on `layout.scaled(Width)`, with row i of column c at
// i * Width + c. So every vector kernel serves them as it is.

namespace spargo {

/// How many columns can be interleaved.
template <int Width>
concept InterleavedWidth = Width <= 16 && std::has_single_bit(unsigned{Width});

namespace detail {

template <int Width, int Lanes, class Body>
struct InterleavedLoop {
  Body body;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(int thread) const {
    if constexpr (Lanes == 1) {
      body(thread / Width, thread % Width);
    } else {
      SPARGO_LANES
      for (int column = 0; column < Width; ++column) body(thread, column);
    }
  }
};

/// Calls `body(i, c)` for every row i and column c: with a thread for each on a GPU, and in vector lanes on a CPU.
template <int Width, class Device, class Body>
void for_each_interleaved(const Context<Device>& context, const char* label, int rows, const Body& body, int cost = 1) {
  constexpr int lanes = std::min(Width, simd_lanes<Device>);
  for_each(context, label, rows * (Width / lanes), InterleavedLoop<Width, lanes, Body>{body}, cost * lanes);
}

/// Columns and their factors, for kernels.
template <class Scalar, int Width>
struct ScaledColumns {
  Scalar* column[Width] = {};
  Sums<double, Width> factor;
  int count;

  template <class Device>
  ScaledColumns(const MultiVector<Scalar, Device>& columns, const Vector<Scalar, Device>& interleaved,
                const std::vector<double>& factors)
      : count(columns.count()) {
    if (count > Width) fail("{} columns are too many to interleave with a width of {}", count, Width);
    if (!factors.empty() && std::ssize(factors) != count) fail("{} columns have {} factors", count, factors.size());
    if (count > 0) require_layout(interleaved.layout(), columns[0].layout().scaled(Width), "the interleaved vector");
    for (int c = 0; c < count; ++c) {
      column[c] = columns[c].data();
      factor[c] = factors.empty() ? 1 : factors[c];
    }
  }
};

/// Each element `Width` times in a row.
template <int Width, class T, class Device>
SPARGO_LAUNCHER Array<T, Device> repeated(const Context<Device>& context, const Array<T, Device>& array) {
  const Array<T, Device> result(context.pooled(), "spargo::repeated", array.size() * Width);
  const T* from = array.data();
  T* to = result.data();
  for_each_interleaved<Width>(
      context, Traffic("spargo::repeat", array.size(), (Width + 1) * sizeof(T)), static_cast<int>(array.size()),
      KOKKOS_LAMBDA(int i, int c) { to[i * Width + c] = from[i]; });
  return result;
}

}  // namespace detail

/// Interleaves up to `Width` columns, times their `factors` if there are any. Missing columns become zero.
template <int Width, class Scalar, class Device>
requires InterleavedWidth<Width> SPARGO_LAUNCHER void interleave(const MultiVector<Scalar, Device>& columns,
                                                                 const Vector<Scalar, Device>& interleaved,
                                                                 const std::vector<double>& factors = {}) {
  const detail::ScaledColumns<Scalar, Width> from(columns, interleaved, factors);
  const int rows = interleaved.local_size() / Width;
  Scalar* to = interleaved.data();
  detail::for_each_interleaved<Width>(
      interleaved.context(), Traffic("spargo::interleave", rows, (Width + from.count) * sizeof(Scalar)), rows,
      KOKKOS_LAMBDA(int i, int c) {
        to[i * Width + c] = c < from.count ? Scalar(DoubleOf<Scalar>(from.column[c][i]) * from.factor[c]) : Scalar(0);
      });
}

/// The reverse: overwrites the columns, and divides them by the `factors`.
template <int Width, class Scalar, class Device>
requires InterleavedWidth<Width> SPARGO_LAUNCHER void deinterleave(const Vector<Scalar, Device>& interleaved,
                                                                   const MultiVector<Scalar, Device>& columns,
                                                                   const std::vector<double>& factors = {}) {
  detail::ScaledColumns<Scalar, Width> to(columns, interleaved, factors);
  for (int c = 0; c < to.count; ++c) to.factor[c] = 1 / to.factor[c];
  const int rows = interleaved.local_size() / Width;
  const Scalar* from = interleaved.data();
  detail::for_each_interleaved<Width>(
      interleaved.context(), Traffic("spargo::deinterleave", rows, (Width + to.count) * sizeof(Scalar)), rows,
      KOKKOS_LAMBDA(int i, int c) {
        if (c < to.count) to.column[c][i] = Scalar(DoubleOf<Scalar>(from[i * Width + c]) * to.factor[c]);
      });
}

namespace detail {

/// Lets a function `(x, y)` of single vectors take interleaved ones, of which the first `count` columns are in use.
template <int Width, class Scalar, class Device, class Function>
auto column_by_column(const Layout& layout, const Context<Device>& context, int count, Function function) {
  using V = Vector<Scalar, Device>;
  const MultiVector<Scalar, Device> in(layout, count, context.pooled());
  const MultiVector<Scalar, Device> out(layout, count, context.pooled());
  return [in, out, function](const V& x, const V& y) {
    deinterleave<Width>(x, in);
    for (int c = 0; c < in.count(); ++c) function(in[c], out[c]);
    interleave<Width>(out, y);
  };
}

}  // namespace detail
}  // namespace spargo
