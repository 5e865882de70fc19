#!/usr/bin/env bash
# Packs an archive for this system, with its checksum, into target/dist, and prints its path.
#
#   deploy/release.sh           build a release binary and pack it
#   deploy/release.sh BINARY    pack one that is already built
set -euo pipefail

fail() {
  echo "$1" >&2
  exit 2
}

[ $# -le 1 ] || fail "usage: $0 [BINARY]"
root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
[[ $target = /* ]] || target=$PWD/$target

if [ $# -eq 0 ]; then
  (cd "$root" && cargo build --release --locked --package deputy --target-dir "$target")
fi
binary=${1-$target/release/deputy}
[[ $binary = /* ]] || binary=$PWD/$binary
[[ -f $binary && -x $binary ]] || fail "$binary is not a program. Name a built deputy, or nothing to build one"

version=$("$binary" --version)
[[ $version =~ ^deputy\ ([0-9][0-9A-Za-z.+-]*)$ ]] || fail "$binary is not deputy: its version is \"$version\""
name=diff-deputy-${BASH_REMATCH[1]}-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
folder=$stage/$name
# Laid out like the repository, so that the manual's links hold.
mkdir -p "$folder"/{completions,config,deploy} "$target/dist"
cp "$binary" "$folder/deputy"
cp -R "$root"/{LICENSE,README.md,docs,crates/server/web/vendor/htmx.LICENSE} "$folder/"
cp "$root/config/deputy.example.toml" "$folder/config/"
cp "$root/deploy/deputy.service" "$folder/deploy/"
(cd "$root" && cargo tree --locked --package deputy --edges normal --prefix none --format '{p} {l}') |
  grep -v -e '^deputy' -e '(\*)$' | sort -u | while read -r crate crate_version licence; do
  printf '\n==== %s %s: %s\n\n' "$crate" "$crate_version" "$licence"
  find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-${crate_version#v}" -maxdepth 2 -type f \
    \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
done >"$folder/dependencies.LICENSE"
"$binary" completions bash >"$folder/completions/deputy.bash"
"$binary" completions zsh >"$folder/completions/_deputy"
"$binary" completions fish >"$folder/completions/deputy.fish"
chmod -R u=rwX,go=rX "$folder"

cd "$target/dist"
tar --create --gzip --owner=0 --group=0 --numeric-owner --file "$name.tar.gz" --directory "$stage" "$name"
if hash sha256sum 2>/dev/null; then
  sha256sum "$name.tar.gz"
else
  shasum --algorithm 256 "$name.tar.gz"
fi >"$name.tar.gz.sha256"
echo "$PWD/$name.tar.gz"
