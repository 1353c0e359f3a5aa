#include "run_definition.hpp"

namespace program {

template ExitStatus run<Kokkos::complex<double>>(Input&, const Settings&, Progress&, Findings&);

}  // namespace program
