#!/usr/bin/env bash
# Unpacks Debian packages of another architecture, with all that they need, into a folder. It
# takes them from the system's package sources, and changes nothing else.
# Arguments: the architecture, the folder, and the packages.
set -euo pipefail
architecture=$1 folder=$2
shift 2
[[ $(cat "$folder/packages" 2>/dev/null) != "$*" ]] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial
apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
  -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work"
  -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends -y "$@"

rm -rf "$folder"
mkdir -p "$folder"
for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$folder"; done
# A link from the root would lead to the host's own files.
find "$folder" -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
  ln -sfnr "$folder$(readlink "$link")" "$link"
done
echo "$*" >"$folder/packages"
