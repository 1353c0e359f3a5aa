#!/usr/bin/env bash
# Gets the dependencies, builds build/bin/spargo-solve and solves a Poisson problem. Arguments go to CMake.
set -euo pipefail
source "$(dirname "$0")/common.sh"

configure "$@"
cmake --build --preset cpu --target spargo-solve
build/bin/spargo-solve --problem poisson --size 64
