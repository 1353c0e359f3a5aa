#pragma once

#ifdef SPARGO_HAS_MPI

#include <mpi.h>

#include <array>
#include <cstdint>
#include <exception>
#include <spargo/core/error.hpp>
#include <spargo/mpi/watch.hpp>
#include <string>

namespace spargo::mpi::detail {

/// What all ranks throw, and from which of the nested calls of `collectively`.
struct Verdict {
  std::exception_ptr error;
  int depth = 0;
};

inline std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "an exception that is no std::exception was thrown";
  }
}

/// The earliest failure counts, and among equally early ones that of the lowest rank. If all ranks failed alike, each
/// keeps its own exception, whatever the type. `step` is `Watch::never` on a rank that was only interrupted.
/// Collective.
inline Verdict agree(const Comm& control, const Verdict& own, std::int64_t step) {
  const auto least = [&](std::int64_t value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MIN, control);
    return value;
  };
  const bool is_earliest = step == least(step);
  const auto culprit = static_cast<int>(least(is_earliest ? control.rank() : control.size()));

  const std::string own_message = message_of(own.error);
  std::array<int, 2> depth_and_length = {own.depth, static_cast<int>(own_message.size())};
  MPI_Bcast(depth_and_length.data(), 2, MPI_INT, culprit, control);
  const auto [depth, length] = depth_and_length;
  std::string message = own_message;
  message.resize(length);
  MPI_Bcast(message.data(), length, MPI_CHAR, culprit, control);

  if (least(is_earliest && message == own_message ? 1 : 0) == 1) return own;
  return {std::make_exception_ptr(Error(fmt::format("{} (rank {})", message, culprit))), depth};
}

}  // namespace spargo::mpi::detail

#endif
