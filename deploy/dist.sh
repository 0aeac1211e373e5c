#!/usr/bin/env bash
# Builds the release files into dist/. It needs Go, tar, zip, sha256sum and dpkg-deb.
# VERSION defaults to the latest tag, and PLATFORMS to all that are released.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=${VERSION:-$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo "0.0.0+$(git describe --always --dirty)")}
version=${version#v}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist && mkdir dist

# A binary holds its dependencies, whose licences ask to travel with it.
licences() {
  printf '===== Go\n\n'
  cat "$(go env GOROOT)/LICENSE"
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/devir | sort -u |
    while read -r module directory; do
      printf '\n===== %s\n\n' "$module"
      find "$directory" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -exec cat {} +
    done
}

package_for_debian() {
  local from=$1 root=$work/deb-$GOARCH
  install -D "$from/devir" "$root/usr/bin/devir"
  install -Dm644 "$from/completions/devir.bash" "$root/usr/share/bash-completion/completions/devir"
  install -Dm644 "$from/completions/devir.zsh" "$root/usr/share/zsh/vendor-completions/_devir"
  install -Dm644 "$from/completions/devir.fish" "$root/usr/share/fish/vendor_completions.d/devir.fish"
  install -d "$root/DEBIAN" "$root/usr/share/doc/devir"
  cp -r "$from"/{README.md,CHANGELOG.md,CONTRIBUTING.md,docs,deploy,examples,schemas} "$root/usr/share/doc/devir/"
  cat "$from"/{LICENSE,THIRD_PARTY_LICENSES} >"$root/usr/share/doc/devir/copyright"
  cat >"$root/DEBIAN/control" <<EOF
Package: devir
Version: $version
Architecture: $GOARCH
Maintainer: $(git log -1 --format='%cn <%ce>')
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Section: net
Priority: optional
Description: governs the work that AI agents hand to each other
 Devir makes each hand-off between agents permitted, bounded and on record.
EOF
  dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/devir_${version}_$GOARCH.deb" >/dev/null
}

export CGO_ENABLED=0
mkdir -p "$work/common/completions"
git ls-files -z README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs deploy examples 'schemas/*.json' 'schemas/*.yaml' |
  tar -cf - --null -T - | tar -xf - -C "$work/common"
go build -trimpath -o "$work/devir" ./cmd/devir
for shell in bash zsh fish; do
  "$work/devir" completion "$shell" >"$work/common/completions/devir.$shell"
done

for platform in $platforms; do
  export GOOS=${platform%/*} GOARCH=${platform#*/}
  name=devir_${version}_${GOOS}_$GOARCH
  echo "$name" >&2
  cp -r "$work/common" "$work/$name"
  go build -trimpath -ldflags "-s -w -X github.com/devir-dev/devir/internal/version.release=v$version" -o "$work/$name/" ./cmd/devir
  licences >"$work/$name/THIRD_PARTY_LICENSES"
  if [ "$GOOS" = windows ]; then
    (cd "$work" && zip -qr - "$name") >"dist/$name.zip"
  else
    tar -czf "dist/$name.tar.gz" --owner 0 --group 0 -C "$work" "$name"
  fi
  if [ "$GOOS" = linux ]; then
    package_for_debian "$work/$name"
  fi
done
(cd dist && sha256sum devir_* >SHA256SUMS)
