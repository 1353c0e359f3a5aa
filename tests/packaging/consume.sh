#!/usr/bin/env bash
# consume.sh BUILD ROUTE PROJECT [cmake argument...]
# Builds and tests a copy of PROJECT outside the checkout, which gets the Spargo of BUILD by that route.
set -euo pipefail
top=$(cd "$(dirname "$0")/../.." && pwd)
build=$1 route=$2 project=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Every route takes its Kokkos from this prefix. The move breaks any absolute path in it.
if [[ $route == archive ]]; then
  (cd "$build" && cpack -B "$work/packed" >/dev/null)
  mkdir "$work/prefix"
  tar -xf "$work"/packed/spargo-*.tar.gz -C "$work/prefix" --strip-components 1
else
  cmake --install "$build" --prefix "$work/origin" >/dev/null
  mv "$work/origin" "$work/prefix"
fi

if [[ $route == add_subdirectory || $route == FetchContent ]]; then
  rm -r "$work/prefix/include/spargo"
  mkdir "$work/spargo"
  cp -r "$top"/{CMakeLists.txt,LICENSE,cmake,include} "$work/spargo"
fi
if [[ $route == FetchContent ]]; then
  git -C "$work/spargo" init -q -b main
  git -C "$work/spargo" add .
  git -C "$work/spargo" -c user.name=test -c user.email= -c commit.gpgsign=false commit -qm Spargo
fi

cp -r "$project" "$work/project"
cmake -S "$work/project" -B "$work/build" --no-warn-unused-cli -DROUTE="$route" -DSPARGO_SOURCE="$work/spargo" \
  -DSPARGO_DEPENDENCIES=system -DCMAKE_PREFIX_PATH="$work/prefix" "${@:4}"
cmake --build "$work/build"
ctest --test-dir "$work/build" --output-on-failure --no-tests=error
