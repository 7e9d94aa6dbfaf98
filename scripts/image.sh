#!/bin/bash
# usage: image.sh BUILD_DIR ARCHIVE [NAME:TAG]
set -euo pipefail
here=$(dirname "$0")
version=$("$1/fairlead" --version)
reference=${3:-localhost/fairlead:${version##* }}
[[ ${reference##*/} == ?*:?* ]] || { echo "name the image as NAME:TAG, not '$reference'" >&2; exit 2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$here/image_root.sh" "$1" "$work/root"
python3 "$here/pack_image.py" --user 65532:65532 "$2" "$reference" "$work/root" /usr/bin/fairlead
echo "$2 holds $reference ($(du -h "$2" | cut -f1))"
