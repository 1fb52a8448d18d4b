#!/usr/bin/env bash
# Installs a build, moves the prefix, and builds and runs users' programs against it.
# Arguments: cmake, the source folder, the build folder, and any word if there is a CUDA module.
set -euo pipefail
cmake=$1 source=$2 build=$3 cuda=${4:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$cmake" --install "$build" --prefix "$work/first" >/dev/null
mv first prefix
if grep -rF --include='*.cmake' -e "$source/" -e "$build/" -e "$work/first" prefix; then
  echo "the package names a folder that a user does not have"
  exit 1
fi
library=$(find prefix -name libsinga-like.so)
[[ -z $cuda ]] || ls "${library%/*}/libsinga-like-cuda.so"
prefix/bin/singa-like devices

cp -r "$source/test/programs/user" .
cp "$source/examples/custom_layer.cc" user
"$cmake" -S user -B user/build -DCMAKE_PREFIX_PATH="$work/prefix" --log-level=WARNING
"$cmake" --build user/build
user/build/user
for program in prefix/bin/singa-like user/build/user; do
  ldd "$program" | grep -F /prefix/ | grep -F libsinga-like.so
done
prefix/bin/singa-like summary prefix/share/singa-like/examples/finetune/job.prototxt >/dev/null

# Each release's C program, built as its users would.
export PKG_CONFIG_PATH=$work/${library%/*}/pkgconfig
for program in "$source"/test/compat/*/program.c; do
  # shellcheck disable=SC2046,SC2086  # Each holds several flags.
  "$CXX" $CXXFLAGS -x c -std=c99 -pedantic -Wall -Wextra -Werror "$program" -o c-program \
    $(pkg-config --cflags --libs singa-like) "-Wl,-rpath,$(pkg-config --variable=libdir singa-like)"
  (cd "${program%/*}" && "$work/c-program" "$(mktemp -d -p "$work")")
done
