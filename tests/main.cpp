#include <Kokkos_Core.hpp>
#include <catch2/catch_session.hpp>
#include <support/world.hpp>

spargo::Communicator test::world() { return {}; }

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  return Catch::Session().run(argc, argv);
}
