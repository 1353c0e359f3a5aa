#pragma once

#include <spargo/core/communicator.hpp>

namespace test {

/// All the ranks that the tests were started on. Tests tagged [ranks] use it and run on one to four.
spargo::Communicator world();

}  // namespace test
