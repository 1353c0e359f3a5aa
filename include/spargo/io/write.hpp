#pragma once

#include <filesystem>
#include <spargo/io/contents.hpp>
#include <spargo/io/distribute.hpp>
#include <spargo/io/matrix_market.hpp>
#include <spargo/io/options.hpp>
#include <spargo/io/output_file.hpp>
#include <spargo/io/petsc_binary.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <utility>
#include <vector>

namespace spargo {
namespace detail {

inline bool is_petsc_wanted(const std::filesystem::path& path, FileFormat format) {
  const std::filesystem::path ending = (path.extension() == ".gz" ? path.stem() : path).extension();
  return format == FileFormat::by_name ? ending == ".petsc" || ending == ".bin" : format == FileFormat::petsc;
}

inline void write_contents(const std::filesystem::path& path, const FileContents& contents,
                           const WriteOptions& options) {
  OutputFile file(path);
  if (is_petsc_wanted(path, options.format)) {
    write_petsc(file, contents, options);
  } else if (!contents.matrix) {
    write_matrix_market(file, contents.vectors.front());
  } else if (contents.vectors.empty()) {
    write_matrix_market(file, *contents.matrix);
  } else {
    fail("{}: Matrix Market holds one object a file. Write a .petsc file, or several files", path.string());
  }
  file.commit();
}

template <class Scalar, class Device>
FileValues file_values(const Context<Device>& context, const Array<Scalar, Device>& values) {
  FileValues result{ComplexScalar<Scalar>};
  result.parts.reserve(values.size() * result.width());
  for (const Scalar value : to_host(context, values)) result.push_back(FileScalar(value));
  return result;
}

/// All rows, on rank 0.
template <class Scalar, class Device>
FileValues gathered(const Vector<Scalar, Device>& x) {
  return gather_rows(x.communicator(), file_values(x.context(), x.values()));
}

template <CrsMatrixType Matrix>
FileMatrix gathered(const Matrix& A) {
  const auto offsets = to_host(A.context(), A.offsets());
  const IndexMap map = A.halo().host_map();
  FileMatrix part{A.columns(), {offsets.begin(), offsets.end()}, {}, file_values(A.context(), A.values())};
  part.indices.reserve(part.entries());
  for (const auto column : to_host(A.context(), A.indices())) part.indices.push_back(map.global(column));
  sort_and_merge_rows(part);
  return gather_rows(A.communicator(), std::move(part));
}

}  // namespace detail

/// Writes a matrix and vectors after it, as PETSc binary allows. If that fails, an older file stays. Collective.
template <CrsMatrixType Matrix>
void write_system(const std::filesystem::path& path, const Matrix& A,
                  const std::vector<typename Matrix::vector_type>& vectors, const WriteOptions& options = {}) {
  A.communicator().collectively([&] {
    detail::FileContents contents;
    contents.matrix = detail::gathered(A);
    for (const auto& x : vectors) contents.vectors.push_back(detail::gathered(x));
    if (A.communicator().rank() == 0) detail::write_contents(path, contents, options);
  });
}

/// Writes a matrix, with sorted rows and repeated entries summed. If that fails, an older file stays. Collective.
template <CrsMatrixType Matrix>
void write_matrix(const std::filesystem::path& path, const Matrix& A, const WriteOptions& options = {}) {
  write_system(path, A, {}, options);
}

/// Writes a vector. If that fails, an older file stays. Collective.
template <ScalarType Scalar, DeviceType Device>
void write_vector(const std::filesystem::path& path, const Vector<Scalar, Device>& x,
                  const WriteOptions& options = {}) {
  x.communicator().collectively([&] {
    detail::FileContents contents;
    contents.vectors.push_back(detail::gathered(x));
    if (x.communicator().rank() == 0) detail::write_contents(path, contents, options);
  });
}

}  // namespace spargo
