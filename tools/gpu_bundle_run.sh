#!/usr/bin/env bash
# The script `run` of a GPU bundle.
# shellcheck disable=SC2317 # The parts are called by name.
set -euo pipefail

usage() {
  cat <<'USAGE'
Usage: run [--out FOLDER] [--seconds N] [PART...] [-- ARGUMENTS]

  check      Compares every operation on the GPU with the CPU's: singa-like devices --check cuda.
  demo       Trains the Fashion-MNIST example on the GPU.
  bench      Times each job in float32, tf32 and bfloat16, and then PyTorch if it is there.
  tests      Runs the tests on the GPU.
  sanitizer  Runs the operations' tests under compute-sanitizer. It stands for three parts:
             memcheck, racecheck and synccheck.
  cpu        Checks the bundle's files, runs the tests that need no GPU, and trains briefly.

Without a PART it runs all but cpu, in this order, within N seconds (default: 570). When time is
short the earlier parts come first, and time that one does not use goes to the later ones.
The logs and summary.txt go to FOLDER (default: results), after those of earlier runs.

ARGUMENTS are for a single part, and go to its program: singa-like, singa-tests or compare.py.
  run tests -- --gtest_filter='*Poolings*/cuda_*'
  run bench -- resnet20 --precision bfloat16       (against all of PyTorch's modes)

NVIDIA's libraries are sought on LD_LIBRARY_PATH, in PyTorch's wheels, then in the toolkit
(CUDA_HOME). SINGA_TORCH_PYTHON names the Python that has PyTorch (default: python3).
USAGE
}

self=$(readlink -f "${BASH_SOURCE[0]}")
bundle=${self%/*}
python=${SINGA_TORCH_PYTHON:-python3}
toolkit=${CUDA_HOME:-/usr/local/cuda}
export PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
skipped=77

jobs=(mlp cnn resnet20 resnet18 vgg mobilenet)
gpu_tests='*/cuda_*:Cuda*'
sanitizers=(memcheck racecheck synccheck)
# The suites whose kernels have threads that work together, which is all that racecheck and
# synccheck look at, and those of the other kernels.
cooperating=(Reductions SoftMaxes LossOps Normalizations Poolings Updates BatchNorms)
independent=(Maps Gathers Cells RandomTensors Products SparseProducts Convolutions Depthwise OpCases)
# The seconds that a part may count on, as long as there are any left.
declare -A allowance=([check]=90 [demo]=45 [bench]=210 [tests]=90 [memcheck]=60 [racecheck]=45
  [synccheck]=30 [cpu]=120)

die() {
  echo "run: $1" >&2
  exit "${2:-1}"
}

# Writes $scratch/with, which starts a program with the bundle's libraries, and $scratch/singa-like.
# PyTorch is started without them.
write_launchers() {
  local folder others=${LD_LIBRARY_PATH:-} wheels='
import glob, sys
for path in sys.path:
    for name in ("cudnn", "cu[0-9]*", "cublas", "cuda_*", "nccl"):
        print(*glob.glob(f"{glob.escape(path)}/nvidia/{name}/lib"), sep="\n")'
  while read -r folder; do
    [[ ! -d $folder ]] || others+=${others:+:}$folder
  done < <("$python" -c "$wheels" 2>/dev/null || true; printf '%s\n' "$toolkit"/{lib64,lib})

  # On an older glibc the bundle's libstdc++ does not load, but the system's may do.
  local runtime path
  for runtime in "$bundle/runtime:" ""; do
    path=$runtime$bundle/libraries${others:+:$others}
    if LD_LIBRARY_PATH=$path "$bundle/bin/singa-like" --version >"$scratch/error" 2>&1; then
      printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec "$@"\n' "$path" >"$scratch/with"
      printf '#!/usr/bin/env bash\nexec %q %q "$@"\n' "$scratch/with" "$bundle/bin/singa-like" \
        >"$scratch/singa-like"
      chmod +x "$scratch"/{with,singa-like}
      return
    fi
  done
  echo "The program does not start on this machine: $(<"$scratch/error")"
  return 1
}

with() { "$scratch/with" "$@"; }
singa() { "$scratch/singa-like" "$@"; }

# Tests pass by being skipped where there is no GPU, so they ask first.
require_gpu() {
  singa devices | tee "$scratch/devices"
  grep '^ *cuda' "$scratch/devices" | grep -v unavailable >/dev/null || die "there is no usable GPU"
}

# train SET LEAST ARGUMENT...: trains the example on the images of SET, to a test accuracy of LEAST.
train() {
  local files=$bundle/data/$1 test=$bundle/data/t10k least=$2
  singa train "$bundle/source/examples/fashion_cnn/job.prototxt" --out "$scratch/run" --overwrite \
    --set "data.train.path=$files-images-idx3-ubyte.gz" --set "data.test.path=$test-images-idx3-ubyte.gz" \
    --set "data.train.labels=$files-labels-idx1-ubyte.gz" --set "data.test.labels=$test-labels-idx1-ubyte.gz" \
    --json "${@:3}" | tee "$scratch/result.json"
  tr -d ' \n' <"$scratch/result.json" | sed -E 's/.*"test":\{[^}]*"accuracy":([0-9.]+).*/\1/' |
    awk -v least="$least" '{ got = $1 + 0 }
      END { printf "test accuracy %.4f; it must be at least %s\n", got, least; exit got < least }'
}

part_check() { singa devices --check cuda "$@"; }

part_demo() { train train 0.93 --set device=cuda "$@"; }

# time_ours JOB PRECISION [nchw]: prints these and the milliseconds of a step, or nan.
time_ours() {
  local ms status=0 layout=(-u SINGA_CUDNN_NCHW)
  [[ -z ${3:-} ]] || layout=(SINGA_CUDNN_NCHW=1)
  ms=$(timeout --foreground --signal=KILL 30 env "${layout[@]}" "$scratch/singa-like" bench \
    "$bundle/source/bench/jobs/$1.prototxt" --set device=cuda --set "precision=$2" --seconds 0.5 --json |
    sed -En 's/.*"ms_per_step": *([^,}]+).*/\1/p') && [[ -n $ms ]] || ms=nan status=1
  LC_ALL=C printf '%-10s %-13s %9.4f\n' "$1" "$2${3:+/$3}" "$ms" | tee -a "$scratch/ours"
  return "$status"
}

# All of our own times come first, and need no Python.
part_bench() {
  local job precision status=0 scripts=$bundle/source/bench
  require_gpu
  (($# == 0)) || exec "$python" "$scripts/compare.py" --program "$scratch/singa-like" --device cuda "$@"
  echo "singa-like, in milliseconds a step:"
  for job in "${jobs[@]}"; do
    time_ours "$job" float32 || status=1
    [[ $job == mlp ]] || time_ours "$job" float32 nchw || status=1
    for precision in tf32 bfloat16; do time_ours "$job" "$precision" || status=1; done
  done
  if "$python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))'; then
    "$python" "$scripts/torch_sweep.py" <"$scratch/ours" || status=1
  else
    echo "NOTE: PyTorch was not timed, because $python does not have it; set SINGA_TORCH_PYTHON"
  fi
  return "$status"
}

part_tests() {
  require_gpu
  with "$bundle/bin/singa-tests" "--gtest_filter=$gpu_tests:Platforms.*" "$@"
}

# sanitize TOOL ARGUMENT...: runs the float32 tests of `suites`, and watches the project's own kernels.
sanitize() {
  local sanitizer status=0
  if ! sanitizer=$(PATH=$PATH:$toolkit/bin command -v compute-sanitizer); then
    echo "NOTE: there is no compute-sanitizer on the PATH or in $toolkit/bin"
    return "$skipped"
  fi
  require_gpu
  with "$sanitizer" --tool "$1" --error-exitcode 1 --print-limit 20 --kernel-name kns=singa \
    "$bundle/bin/singa-tests" "--gtest_filter=$(printf 'On/%s.*/cuda_float32:' "${suites[@]}")" "${@:2}" 2>&1 |
    tee "$scratch/sanitized" || status=1
  if grep -qi 'device not supported' "$scratch/sanitized"; then
    echo "NOTE: compute-sanitizer does not support this machine"
    return "$skipped"
  fi
  return "$status"
}

part_memcheck() { suites=("${cooperating[@]}" "${independent[@]}") && sanitize memcheck "$@"; }
part_racecheck() { suites=("${cooperating[@]}") && sanitize racecheck "$@"; }
part_synccheck() { suites=("${cooperating[@]}") && sanitize synccheck "$@"; }

part_cpu() {
  export CUDA_VISIBLE_DEVICES= # Many tests leave the choice of a device to the library.
  (cd "$bundle" && sha256sum --check --quiet SHA256SUMS)
  with "$bundle/bin/singa-tests" "--gtest_filter=-$gpu_tests" "$@"
  train t10k 0.8 --set device=cpu --set epochs=1
}

# Each part is a process of its own, so that `timeout` can stop it with all that it started.
if [[ ${1:-} == --part ]]; then
  scratch=$3
  "part_$2" "${@:4}"
  exit
fi

# How far a part got, by the log on standard input: its count of tests, or else its last line.
progress() {
  awk '/^\[=+\] Running [0-9]+ test/ { total = $3 }
    /^\[ RUN +\]/ { current = $4 }
    /^\[ +(OK|FAILED|SKIPPED) +\]/ && current { ++ended; failed += $2 == "FAILED"; current = "" }
    /^========= (Invalid|Error|Barrier error|Program hit)/ { ++findings }
    NF { last = $0 }
    END {
      if (total) printf "%d of %d tests ran, %d failed%s", ended, total, failed, current ? ", stopped in " current : ""
      if (total && findings) printf "; the sanitizer reported errors (%d)", findings
      if (!total || last ~ /SUMMARY|^NOTE|^test accuracy/) printf "%s%s", total ? "; " : "", substr(last, 1, 200)
    }'
}

outcomes() { for each in "${parts[@]}"; do printf '%-9s  %s\n' "$each" "${outcome[$each]}"; done; }

# The summary is replaced whole, so that it is true whenever the run is killed.
record() {
  outcome[$part]=$1
  { echo "$heading" && outcomes; } >"$out/.summary"
  mv "$out/.summary" "$out/summary.txt"
}

# run_part LIMIT ARGUMENT...: the part writes straight to its log, which `tail` only shows.
run_part() {
  local log=$out/$part.log start=$SECONDS status=0 verdict offset
  [[ " ${sanitizers[*]} " != *" $part "* ]] || log=$out/sanitizer.log
  record "started, for at most $1 s; see ${log##*/}"
  printf '\n== %s, for at most %d s\n' "$part" "$1" | tee -a "$log"
  offset=$(($(stat -c %s "$log") + 1))
  timeout --kill-after=3 "$1" "$self" --part "$part" "$scratch" "${@:2}" </dev/null >>"$log" 2>&1 &
  child=$!
  tail -c "+$offset" -f -s 0.05 --pid "$child" "$log" &
  wait "$child" || status=$?
  kill -KILL -- "-$child" 2>/dev/null || true
  child=
  wait
  case $status in
    0) verdict=passed ;;
    "$skipped") verdict=skipped ;;
    124) verdict="OUT OF TIME" failed=1 ;;
    *) verdict="FAILED with status $status" failed=1 ;;
  esac
  [[ -z $stopped ]] || verdict=STOPPED
  record "$verdict after $((SECONDS - start)) s: $(tail -c "+$offset" "$log" | progress)"
}

out=results seconds=570 parts=() named=0
while (($#)); do
  case $1 in
    --out) out=${2:?--out needs a folder} && shift ;;
    --seconds) seconds=${2:?--seconds needs a number} && shift ;;
    check | demo | bench | tests | memcheck | racecheck | synccheck | cpu) parts+=("$1") named=$((named + 1)) ;;
    sanitizer) parts+=("${sanitizers[@]}") named=$((named + 1)) ;;
    -h | --help) usage && exit ;;
    --) shift && break ;;
    *) usage >&2 && die "there is no part or option \"$1\"" 2 ;;
  esac
  shift
done
((named)) || parts=(check demo bench tests "${sanitizers[@]}")
[[ $seconds =~ ^[1-9][0-9]{0,8}$ ]] || die "--seconds must be a whole number above 0, got $seconds" 2
(($# == 0 || named == 1)) || die "arguments after -- need a single part" 2

scratch=$(mktemp -d)
child='' stopped='' failed=0 reserved=0
trap 'rm -rf "$scratch"' EXIT
trap 'stopped=1; [[ -z $child ]] || kill "$child" 2>/dev/null || true' HUP INT TERM
mkdir -p "$out"
if [[ -s $out/summary.txt ]]; then echo >>"$out/summary.txt"; fi
{
  cat "$bundle/ABOUT"
  write_launchers || exit
  with ldd "$bundle/lib/libsinga-like-cuda.so" | grep -E 'libcu|not found' || true
} | tee -a "$out/summary.txt"
heading=$(<"$out/summary.txt")

declare -A outcome
for part in "${parts[@]}"; do
  [[ -z ${outcome[$part]:-} ]] || die "$part is named twice" 2
  outcome[$part]="not started" reserved=$((reserved + allowance[$part]))
done
for part in "${parts[@]}"; do
  # A part has all the time that the later ones do not count on, and at least its own allowance.
  left=$((seconds - SECONDS)) reserved=$((reserved - allowance[$part]))
  limit=$((left - reserved > allowance[$part] ? left - reserved : allowance[$part]))
  if [[ -n $stopped ]]; then
    break
  elif ((left > 0)); then
    run_part $((limit < left ? limit : left)) "$@"
  else
    record "NOT RUN: no time was left" && failed=1
  fi
done
echo
outcomes
[[ -z $stopped ]] || exit 130
exit $failed
