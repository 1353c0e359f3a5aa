#ifdef SPARGO_HAS_MPI

#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <functional>
#include <mpi/ring.hpp>
#include <mpi/transports.hpp>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

namespace mpi_errors_tests {

using namespace spargo;
using test::Ring;

std::string error_of(const Communicator& ranks, const std::function<void()>& work) {
  try {
    ranks.collectively(work);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string from_rank(const Communicator& ranks, const std::string& message, int rank) {
  return ranks.is_serial() ? message : fmt::format("{} (rank {})", message, rank);
}

/// Lets the other ranks get ahead. The results must not depend on whether they do.
void dawdle() { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }

TEST_CASE("A failure on one rank reaches the others wherever they wait, and the network serves on", "[ranks]") {
  for (const Communicator& world : test::worlds()) {
    Ring large(world, 50000);
    Ring chain(world, 3, false);
    const int next = (world.rank() + 1) % world.size();
    const auto expect = [](bool is_right) { CHECK(is_right); };  // CHECK itself would catch the interruption
    const std::vector<std::function<void()>> stages = {
        [&] { expect(world.sum(1) == world.size()); },
        [&] { expect(world.gather_to_all(7).back() == 7); },
        [&] {
          expect(world.deliver<int>({{next, std::vector<int>(50000, 3)}}).at(0).items.size() == 50000);
        },
        [&] { large.start(1); },
        [&] { expect(large.finish()); },
        [&] {
          for (int round = 0; round < 4; ++round) expect(chain.pass(round));
        },
        [&] { world.collectively([&] { expect(Ring(world).pass(2)); }); },
        [&] { expect(world.max(world.rank()) == world.size() - 1); },
        [] {}};
    for (std::size_t fatal = 0; fatal < stages.size(); ++fatal) {
      for (const int culprit : {0, world.size() - 1}) {
        const std::string error = error_of(world, [&] {
          for (std::size_t stage = 0; stage < stages.size(); ++stage) {
            if (stage == fatal && world.rank() == culprit) fail("stage {}", stage);
            stages[stage]();
          }
        });
        CHECK(error == from_rank(world, fmt::format("stage {}", fatal), culprit));
      }
    }
    for (const auto& stage : stages) stage();
  }
}

TEST_CASE("The earliest failure counts, then the lowest rank, which is named unless all fail alike", "[ranks]") {
  const Communicator world = test::world();
  const int last = world.size() - 1;
  CHECK(error_of(world, [] { fail("everywhere"); }) == "everywhere");
  CHECK(error_of(world, [&] { fail("row {}", world.rank()); }) == from_rank(world, "row 0", 0));
  CHECK(error_of(world, [&] {
          if (world.rank() == last) {
            dawdle();
            fail("early");
          }
          world.collectively([] { fail("late"); });
        }) == from_rank(world, "early", last));
}

TEST_CASE("An error leaves the call in which it arose, on every rank", "[ranks]") {
  const Communicator world = test::world();
  const auto fail_on_first = [&] {
    if (world.rank() == 0) fail("inner");
  };
  const std::string expected = from_rank(world, "inner", 0);
  CHECK(error_of(world, [&] { world.collectively(fail_on_first); }) == expected);

  SECTION("not an earlier or outer one, in which a slow rank still waits") {
    Ring chain(world, 3, false);
    CHECK(error_of(world, [&] {
            if (world.rank() == 1) dawdle();
            CHECK(chain.pass(1));
            CHECK(error_of(world, fail_on_first) == expected);
            CHECK(world.sum(1) == world.size());
          }) == "no error");
  }
  SECTION("not a later one, whose errors the program handles") {
    bool went_on = false;
    CHECK(error_of(world, [&] {
            fail_on_first();
            error_of(world, [] {});
            went_on = true;
          }) == expected);
    CHECK_FALSE(went_on);
  }
  SECTION("even past a handler that swallows everything") {
    CHECK(error_of(world, [&] {
            fail_on_first();
            CHECK_THROWS(world.sum(1));
            CHECK_THROWS(world.gather_to_all(1));
          }) == expected);
  }
}

TEST_CASE("An exchange that began before a failure still brings its data", "[ranks]") {
  for (const Communicator& world : test::worlds()) {
    Ring ring(world, 50000);
    ring.start(5);
    CHECK(error_of(world, [&] {
            if (world.rank() == 0) fail("between");
          }) == from_rank(world, "between", 0));
    CHECK(ring.finish());
  }
}

TEST_CASE("Other exceptions keep their type if all ranks throw them, and else become an Error", "[ranks]") {
  const Communicator world = test::world();
  struct Foreign {};
  CHECK_THROWS_AS(world.collectively([] { throw std::out_of_range("index"); }), std::out_of_range);
  CHECK_THROWS_AS(world.collectively([] { throw Foreign(); }), Foreign);
  if (world.is_serial()) return;
  CHECK(error_of(world, [&] {
          if (world.rank() == 1) throw std::bad_alloc();
        }) == from_rank(world, "out of host memory", 1));
  CHECK(error_of(world, [&] {
          if (world.rank() == 1) throw Foreign();
        }).ends_with("(rank 1)"));
  CHECK(error_of(world, [&] {
          std::ignore = world.deliver<int>({{0, {1}}, {world.rank() == 1 ? 99 : 1, {2}}});
        }).starts_with("a message goes to rank 99"));
}

}  // namespace mpi_errors_tests

#endif
