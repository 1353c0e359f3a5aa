#pragma once

#include <fmt/ranges.h>

#include <array>
#include <spargo/gallery/finite_volumes.hpp>
#include <spargo/gallery/hexahedra.hpp>
#include <spargo/gallery/tetrahedra.hpp>
#include <string_view>

/// Model problems, built on the device. Each rank makes only its own rows.
namespace spargo::gallery {

/// The problems that `make` knows.
inline constexpr std::array<std::string_view, 6> names = {"poisson",    "reservoir", "tets",
                                                          "elasticity", "icesheet",  "convection"};

/// The problem of that name, with its default options. Collective.
template <DeviceType Device = DefaultDevice>
Problem<Device> make(std::string_view name, int size, const Communicator& communicator = {},
                     const Context<Device>& context = {}) {
  if (name == "poisson") return poisson(size, communicator, context);
  if (name == "reservoir") return reservoir(size, communicator, context);
  if (name == "tets") return tets(size, communicator, context);
  if (name == "elasticity") return elasticity(size, communicator, context);
  if (name == "icesheet") return icesheet(size, communicator, context);
  if (name == "convection") return convection(size, communicator, context);
  fail("the gallery has no problem '{}'; choose from {}", name, fmt::join(names, ", "));
}

}  // namespace spargo::gallery
