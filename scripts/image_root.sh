#!/bin/bash
# usage: image_root.sh BUILD_DIR ROOT
# Fills the new folder ROOT with the image's files, for both `./dev image` and the Dockerfile.
set -euo pipefail
umask 022
build=$1
mkdir "$2"
root=$(readlink -f "$2")

DESTDIR=$root cmake --install "$build" --component programs --prefix /usr --strip >/dev/null
install -D -m 644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/fairlead/copyright"
mkdir -p "$root"/{etc/ssl/certs,usr/lib/ssl,var/lib/dpkg/status.d}

# Licences, and the record by which scanners know the versions.
credit() {
  install -D -m 644 "/usr/share/doc/$1/copyright" "$root/usr/share/doc/$1/copyright"
  dpkg-query --status "$1:$(dpkg --print-architecture)" 2>/dev/null >"$root/var/lib/dpkg/status.d/$1" ||
    dpkg-query --status "$1" >"$root/var/lib/dpkg/status.d/$1"
}

libraries=$(find "$root/usr" -type f -executable -exec ldd {} + | grep -oP '\s\K/\S+(?= \(0x)' | sort -u)
for library in $libraries; do
  install -D "$library" "$root$library"
  # dpkg may know it under /lib or under /usr/lib.
  file=$(readlink -f "$library")
  owner=$(dpkg-query --search "*${file#/usr}")
  credit "${owner%%:*}"
done

# Not the machine's bundle, which holds the authorities that its owner added.
awk 1 /usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
ln -s /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
credit ca-certificates

echo 'fairlead:x:65532:65532::/nonexistent:/nonexistent' >"$root/etc/passwd"
echo 'fairlead:x:65532:' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
grep -E '^(ID|NAME|PRETTY_NAME|VERSION_ID|VERSION_CODENAME)=' /etc/os-release >"$root/etc/os-release"
