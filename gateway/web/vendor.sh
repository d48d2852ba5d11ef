#!/usr/bin/env bash
# Restaging static/vendor from the pinned npm packages. Run it with `make vendor`.
set -euo pipefail
vendor_directory="$(cd "$(dirname "$0")" && pwd)/static/vendor"
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"

vendor_package() { # NAME@VERSION, then the files that the console loads
  local name
  name=$(basename "${1%@*}")
  mkdir -p "$name" "staging/$name"
  tar -xzf "$(npm pack --silent "$1")" -C "$name" --strip-components 1
  for file in LICENSE "${@:2}"; do install -m 644 "$name/$file" "staging/$name/"; done
}

vendor_package leaflet@1.9.4 dist/leaflet.js dist/leaflet.css
vendor_package uplot@1.6.32 dist/uPlot.iife.min.js dist/uPlot.min.css
vendor_package htm@3.1.1 dist/htm.mjs
vendor_package @fontsource-variable/inter@6.0.3 files/inter-latin-wght-normal.woff2 files/inter-latin-ext-wght-normal.woff2
vendor_package preact@11.3.0 dist/preact.mjs hooks/dist/hooks.mjs

# A browser resolves a bare specifier only through an inline import map, which the Content Security Policy forbids.
sed -i 's|from"preact"|from"./preact.mjs"|' staging/preact/hooks.mjs
# Source maps are not vendored.
sed -i '/^\/\/# sourceMappingURL=/d' staging/preact/*.mjs

rm -rf "$vendor_directory"
mv staging "$vendor_directory"
