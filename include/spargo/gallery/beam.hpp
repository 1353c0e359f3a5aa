#pragma once

#include <spargo/gallery/hexahedra.hpp>

namespace spargo::gallery {

/// A cantilever of `width` by `width` by `length` cubic elements, clamped at z = 0. It has the material of
/// `elasticity`, without the soft ball. Collective.
template <DeviceType Device = DefaultDevice>
Problem<Device> beam(int length, int width, const Communicator& communicator = {},
                     const Context<Device>& context = {}) {
  detail::require_size("beam", length);
  if (width < 1 || width > length) fail("gallery::beam: the width must be from 1 to the length, not {}", width);
  const detail::ElasticBlock model{.nodes = {{{width + 1, width + 1, length}}}, .lambda = 0.4, .mu = 0.4, .ball = 1};
  Problem<Device> problem = detail::discretize(model, communicator, context);
  problem.coordinates =
      communicator.collectively([&] { return detail::block_coordinates(model.nodes, problem.b.layout(), context); });
  return problem;
}

}  // namespace spargo::gallery
