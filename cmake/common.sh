# shellcheck shell=bash
# Sourced by the scripts: moves to the top of the repository, and defines how to install packages and configure.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$PWD} # lets clones share cached objects

has() { command -v "$1" >/dev/null; }
has_header() { "${CXX:-c++}" -E -x c++ - <<<"#include <$1>" &>/dev/null; }

# Installs the named Debian packages, and fails where it cannot.
install_packages() {
  (($#)) || return 0
  echo "Missing system packages: $*"
  has apt-get || return
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "Installing them with apt-get."
  "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "$@"
}

# Looks for the tools and headers themselves, so that a user's own compiler or MPI counts.
install_build_packages() {
  local missing=()
  has "${CXX:-c++}" || missing+=(g++)
  has cmake || missing+=(cmake)
  has ninja || missing+=(ninja-build)
  python3 -m pip --version &>/dev/null || missing+=(python3-pip ca-certificates)
  { has mpicxx && has mpiexec; } || missing+=(libopenmpi-dev openmpi-bin)
  has_header metis.h || missing+=(libmetis-dev)
  has_header eigen3/signature_of_eigen3_matrix_library || missing+=(libeigen3-dev)
  has_header zlib.h || missing+=(zlib1g-dev)
  install_packages ${missing[@]+"${missing[@]}"}
}

# Configures the cpu preset; the arguments go to CMake.
configure() {
  install_build_packages || echo "Building without them."
  if has ccache; then set -- -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "$@"; fi
  has ninja || set -- -G "Unix Makefiles" "$@"
  cmake --preset cpu "$@"
}
