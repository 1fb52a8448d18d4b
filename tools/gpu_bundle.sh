#!/usr/bin/env bash
# Packs a finished build for an offline machine with a GPU. ./dev gpu-bundle builds and calls it.
# Usage: gpu_bundle.sh BUILD ARCHIVE
set -euo pipefail
build=${1:?the build folder} archive=${2:?the archive to write}
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
limit_mib=55

die() {
  echo "gpu-bundle: $1" >&2
  exit 1
}

work=$(mktemp -d)
trap 'rm -rf "$work" "$archive.partial"' EXIT
bundle=$work/singa-like-gpu
mkdir -p "$bundle"/{bin,lib,test,source,data,libraries,runtime}

# The tests find the program and the modules as they lie in the build.
built=(bin/singa-like bin/singa-tests lib/libsinga-like{,-cuda}.so test/libsinga-{needy,stale}.so)
for file in "${built[@]}"; do strip -o "$bundle/$file" "$build/$file"; done

# The compiler's libraries lie apart, because they ask the most of the other machine's glibc.
while read -r name _ path _; do
  case $name in
    libsinga-*) ;;
    libcublas* | libcuda* | libcudnn* | libnv* | libnccl*) ;; # NVIDIA's are the other machine's own.
    libc.so* | libm.so* | libmvec.so* | libdl.so* | librt.so* | libpthread.so* | libresolv.so*) ;;
    libstdc++.so* | libgcc_s.so* | libgomp.so*) strip -o "$bundle/runtime/$name" "$path" ;;
    *) strip -o "$bundle/libraries/$name" "$path" || die "cannot find $name" ;;
  esac
done < <(cd "$build" && ldd "${built[@]}" | grep -F ' => ' | sort -u -k1,1)

tar -C "$root" --exclude=__pycache__ -c bench docs examples include src/proto test/fuzz/samples |
  tar -C "$bundle/source" -x
cp -L /usr/share/datasets/fashion-mnist/*-ubyte.gz "$bundle/data"
install "$root/tools/gpu_bundle_run.sh" "$bundle/run"

newest_glibc() { objdump -p "$@" | grep -o 'GLIBC_[0-9.]*[0-9]' | sort -uV | tail -1 | cut -d_ -f2; }
cd "$bundle"
cat >ABOUT <<ABOUT
$("$build/bin/singa-like" --version), $(git -C "$root" describe --always --dirty 2>/dev/null || echo "no commit")
For $(uname -m) with glibc $(newest_glibc "${built[@]}" libraries/* runtime/*), or with \
$(newest_glibc "${built[@]}" libraries/*) and its own libstdc++ of GCC $("${CXX:-c++}" -dumpversion) or later.
ABOUT
find . -type f -print0 | sort -z | xargs -0 sha256sum >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" .
cd "$OLDPWD"

tar -C "$work" --owner=0 --group=0 -c singa-like-gpu | gzip -n >"$archive.partial"
size=$(stat -c %s "$archive.partial")
mib=$(awk "BEGIN { printf \"%.1f\", $size / 2^20 }")
((size < limit_mib << 20)) || die "the archive has $mib MiB, and must stay under $limit_mib"
mv "$archive.partial" "$archive"
echo "$archive: $mib MiB. Unpack it on the other machine, and start singa-like-gpu/run."
