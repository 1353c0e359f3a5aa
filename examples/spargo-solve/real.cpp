#include "run_definition.hpp"

namespace program {

template ExitStatus run<double>(Input&, const Settings&, Progress&, Findings&);

}  // namespace program
