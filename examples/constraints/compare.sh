#!/usr/bin/env bash
# Trains job.prototxt without and with norm constraints, and prints means over five seeds.
# Arguments replace the list of constraints, such as: compare.sh max_gain=3 lipschitz.bound=2
set -euo pipefail
here=$(dirname "$0")
program=${SINGA_LIKE:-$here/../../build/release/bin/singa-like}
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
[ $# -gt 0 ] || set -- none max_gain=1 lipschitz.bound=1.5

printf '%-20s %10s %12s %24s %10s\n' constraint 'train %' 'validation %' 'test % (least to most)' 'test loss'
for constraint in "$@"; do
  settings=()
  if [ "$constraint" != none ]; then
    for layer in fc1 fc2 fc3; do settings+=(--set "layer[$layer].$constraint"); done
  fi
  for seed in ${SEEDS:-1 2 3 4 5}; do
    "$program" train "$here/job.prototxt" --out "$out" --overwrite --json --set "seed=$seed" \
      "${settings[@]}" 2>"$out/log" || { cat "$out/log" >&2; exit 1; }
  done | tr -d ' \n' | tr '{},' '\n' | awk -F: -v name="$constraint" '
    /^"(train|validation|test)"/ { part = $1; gsub(/"/, "", part) }
    /^"loss"/ { loss[part] += $2 }
    /^"accuracy"/ {
      right[part] += 100 * $2
      if (part != "test") next
      if (++runs == 1 || $2 < least) least = $2
      if ($2 > most) most = $2
    }
    END {
      printf "%-20s %10.1f %12.1f %9.1f (%.1f to %.1f) %10.3f\n", name, right["train"] / runs,
        right["validation"] / runs, right["test"] / runs, 100 * least, 100 * most, loss["test"] / runs
    }'
done
