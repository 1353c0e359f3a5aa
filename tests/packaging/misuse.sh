#!/usr/bin/env bash
# misuse.sh BUILD: checks what the compiler says about misuse.cpp.
set -uo pipefail
mapfile -t concepts < <(sed -nE 's|.*; +// (\w+)$|\1|p' "$(dirname "$0")/misuse.cpp")
output=$(LC_ALL=C cmake --build "$1" --target misuse 2>&1)
echo "$output"
for concept in "${concepts[@]}"; do
  grep -qE "(satisfaction of|does not satisfy) '$concept" <<<"$output" || { echo "No message names $concept."; exit 1; }
done
(($(wc -l <<<"$output") <= 25 * ${#concepts[@]})) || { echo "The messages are too long."; exit 1; }
