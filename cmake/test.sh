#!/usr/bin/env bash
# Gets the dependencies, builds the programs and tests, and runs every test. Arguments go to CMake.
set -euo pipefail
source "$(dirname "$0")/common.sh"

configure "$@"
cmake --build --preset cpu
ctest --preset cpu
