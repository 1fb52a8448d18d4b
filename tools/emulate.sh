#!/usr/bin/env bash
# Runs tests of a finished build under Linux on a processor with AVX-512 and VNNI, which Bochs
# emulates. ./dev emulate builds and calls it.
# Usage: emulate.sh BUILD [GTEST_FILTER]
set -euo pipefail
build=$(realpath "${1:?the build folder}") filter=${2:-CpuInt8.*:CpuHalves.*:Quantization.*}
seconds=${SINGA_EMULATE_SECONDS:-1800}
kernel=${XDG_CACHE_HOME:-$HOME/.cache}/singa-like/guest/vmlinuz

die() {
  echo "emulate: $1" >&2
  exit 1
}

[[ $(uname -m) == x86_64 ]] || die "this needs a build for x86-64"
[[ -x $build/bin/singa-tests ]] || die "there is no $build/bin/singa-tests"
work=$(mktemp -d)
trap 'jobs -pr | xargs -r kill; rm -rf "$work"' EXIT
cd "$work"

# The kernel is only unpacked, because installing it would change how this machine boots.
if [[ ! -f $kernel ]]; then
  apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }' |
    xargs apt-get -qq download >&2 ||
    die "cannot download Debian's kernel; run apt-get update, or copy any x86-64 kernel to $kernel"
  dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards './boot/vmlinuz-*'
  install -D boot/vmlinuz-* "$kernel"
fi

mkdir -p disc guest/{bin,dev,lib,lib64,proc,sys,tmp}
programs=("$build"/bin/singa-{like,tests} "$(command -v busybox)")
cp "${programs[@]}" guest/bin
cp /lib64/ld-linux-x86-64.so.2 guest/lib64
while read -r name _ path _; do
  cp "$path" "guest/lib/$name" || die "cannot find $name"
done < <(ldd "${programs[@]}" 2>/dev/null | grep -F ' => ' | sort -u -k1,1)
strip guest/bin/singa-* guest/lib/* # Less to load.

printf %s "$filter" >guest/filter
cat >guest/init <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
stty -onlcr
cd /tmp
echo "guest: $(grep -o 'avx[a-z0-9_]*' /proc/cpuinfo | xargs)"
singa-like devices
singa-tests --gtest_color=no --gtest_print_time=0 --gtest_filter="$(cat /filter)"
echo "guest: status $?"
sleep 1 # For the serial port.
poweroff -f
INIT
chmod +x guest/init
(cd guest && find . | cpio --quiet -o -H newc) >disc/initrd

# Linux turns off all of AVX if the sizes for XSAVE do not add up, so unneeded features are hidden.
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc
cp "$kernel" disc/vmlinuz
echo "default vmlinuz initrd=initrd console=ttyS0,115200 loglevel=1 panic=-1 reboot=triple" \
  "mitigations=off cryptomgr.notests clearcpuid=xsaves,xsavec,pku,fsrm" >disc/isolinux.cfg
xorriso -as mkisofs -o disc.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table \
  disc &>log || die "$(cat log)"

cat >bochsrc <<'CONFIG'
cpu: model=tigerlake, ips=50000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial
display_library: term, options=hideIPS
sound: driver=dummy
speaker: enabled=0
panic: action=fatal
CONFIG
printf 'continue\nquit\n' >commands # Debian's Bochs starts in its debugger.
touch serial
TERM=vt100 timeout -k 1 "$seconds" bochs -q -f bochsrc -rc commands </dev/null &>log &
tail -n +1 -f --pid $! serial

grep -q '^guest: status' serial ||
  die "the guest stopped early, or ran past SINGA_EMULATE_SECONDS=$seconds. Bochs said: $(tail -5 log)"
grep -q '^guest: .*avx512_vnni' serial || die "the guest lacks AVX-512 VNNI"
grep -q '^cpu .*AVX-512' serial || die "the library did not choose AVX-512"
grep -qx 'guest: status 0' serial || die "tests failed"
grep -qF '[       OK ]' serial || die "no test ran for $filter"
