#!/usr/bin/env bash
# The script `run` of a GPU bundle.
set -euo pipefail

usage() {
  cat <<'USAGE'
Usage: run [--out FOLDER] [--seconds N] [PART...] [-- ARGUMENTS]

  cpu        Checks the bundle's files, runs the tests that need no GPU, and trains briefly.
  tests      Runs the tests on the GPU.
  sanitizer  Runs the GPU's float32 tests under compute-sanitizer.
  demo       Trains the Fashion-MNIST example on the GPU.
  bench      Times each job in each precision, and against PyTorch in tf32.

Without a PART it runs all five. They share N seconds (default: 570), and a part that overruns its
share is stopped. Each one's output, and summary.txt, go to FOLDER (default: results).

ARGUMENTS are for a single part, and go to its program: singa-tests, singa-like train or compare.py.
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
jobs=(mlp cnn resnet20 resnet18)
gpu_tests='*/cuda_*:Cuda*'
skipped=77
# Each part's share of the time that is left when it starts.
declare -A weight=([cpu]=2 [tests]=4 [sanitizer]=3 [demo]=1 [bench]=8)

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
  die "the program does not start on this machine. $(cat "$bundle/ABOUT" "$scratch/error")"
}

with() { "$scratch/with" "$@"; }
singa() { "$scratch/singa-like" "$@"; }
run_tests() { with "$bundle/bin/singa-tests" --gtest_brief=1 "$@"; }

# Tests pass by being skipped where there is no GPU, so each part asks first.
require_gpu() {
  singa bench "$bundle/source/bench/jobs/mlp.prototxt" --set device=cuda --seconds 0.01 >/dev/null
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

part_cpu() {
  (cd "$bundle" && sha256sum --check --quiet SHA256SUMS)
  run_tests "--gtest_filter=-$gpu_tests" "$@"
  train t10k 0.8 --set device=cpu --set epochs=1
}

part_tests() {
  require_gpu
  run_tests "--gtest_filter=$gpu_tests:Platforms.*" "$@"
}

part_sanitizer() {
  local sanitizer tool status=0
  if ! sanitizer=$(PATH=$PATH:$toolkit/bin command -v compute-sanitizer); then
    echo "there is no compute-sanitizer on the PATH or in $toolkit/bin"
    return $skipped
  fi
  require_gpu
  with "$sanitizer" "$bundle/bin/singa-like" bench "$bundle/source/bench/jobs/mlp.prototxt" \
    --set device=cuda --seconds 0.01 >"$scratch/probe" 2>&1 || true
  if grep -i 'device not supported' "$scratch/probe"; then return $skipped; fi
  for tool in memcheck racecheck synccheck; do
    echo "$tool, on the project's own kernels:"
    with "$sanitizer" --tool "$tool" --error-exitcode 1 --kernel-name kns=singa \
      "$bundle/bin/singa-tests" --gtest_brief=1 '--gtest_filter=*/cuda_float32' "$@" || status=1
  done
  return $status
}

part_demo() { train train 0.93 --set device=cuda "$@"; }

part_bench() {
  require_gpu
  local job precision status=0
  local compare=("$python" -B -u "$bundle/source/bench/compare.py" --program "$scratch/singa-like" --device cuda)
  (($# == 0)) || exec "${compare[@]}" "$@"
  for job in "${jobs[@]}"; do
    for precision in tf32 float32 bfloat16; do
      echo "$job, $precision: $(singa bench "$bundle/source/bench/jobs/$job.prototxt" --seconds 0.5 --json \
        --set device=cuda --set "precision=$precision" | tr -d '\n' || touch "$scratch/failed")"
    done
  done
  [[ ! -e $scratch/failed ]] || status=1
  # One job at a time, so that running out of time loses only the last.
  echo "torch.compile is left out for lack of time; run bench -- JOB --precision tf32 includes it."
  for job in "${jobs[@]}"; do
    "${compare[@]}" "$job" --precision tf32 --rounds 3 --seconds 0.5 --modes graph,channels-last+graph ||
      status=1
  done
  return $status
}

# Each part is a process of its own, so that `timeout` can stop it with all that it started.
if [[ ${1:-} == --part ]]; then
  scratch=$3
  "part_$2" "${@:4}"
  exit
fi

out=results seconds=570 parts=()
while (($#)); do
  case $1 in
    --out) out=${2:?--out needs a folder} && shift ;;
    --seconds) seconds=${2:?--seconds needs a number} && shift ;;
    cpu | tests | sanitizer | demo | bench) parts+=("$1") ;;
    -h | --help) usage && exit ;;
    --) shift && break ;;
    *) usage >&2 && die "there is no part or option \"$1\"" 2 ;;
  esac
  shift
done
((${#parts[@]})) || parts=(cpu tests demo sanitizer bench)
[[ $seconds =~ ^[1-9][0-9]{0,8}$ ]] || die "--seconds must be a whole number above 0, got $seconds" 2
(($# == 0 || ${#parts[@]} == 1)) || die "arguments after -- need a single part" 2

scratch=$(mktemp -d)
child=
trap '[[ -z $child ]] || kill "$child" 2>/dev/null; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
mkdir -p "$out"
write_launchers
report() { tee -a "$out/summary.txt"; }
{
  cat "$bundle/ABOUT"
  singa devices
  with ldd "$bundle/lib/libsinga-like-cuda.so" | grep -E 'libcu|not found' || true
} | report

left=0 failed=0
for part in "${parts[@]}"; do left=$((left + weight[$part])); done
for part in "${parts[@]}"; do
  start=$SECONDS status=0
  limit=$(((seconds - start) * weight[$part] / left))
  limit=$((limit > 0 ? limit : 1)) left=$((left - weight[$part]))
  printf '\n== %s, for at most %d s\n' "$part" "$limit"
  timeout --kill-after=3 "$limit" "$self" --part "$part" "$scratch" "$@" > >(tee "$out/$part.log") 2>&1 &
  child=$!
  wait "$child" || status=$?
  child=
  case $status in
    0) outcome=passed ;;
    "$skipped") outcome="skipped: this machine cannot run it" ;;
    124) outcome="FAILED: out of time; run it alone" failed=1 ;;
    *) outcome="FAILED with status $status" failed=1 ;;
  esac
  printf '%-9s %4d s  %s\n' "$part" $((SECONDS - start)) "$outcome" >>"$out/summary.txt"
done
echo
tail -n "${#parts[@]}" "$out/summary.txt"
exit $failed
