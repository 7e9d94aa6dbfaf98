# shellcheck shell=bash
# Installs what is missing, and says so. Sourced by ./dev and by the lab.

TOOLS=${FAIRLEAD_TOOLS:-/var/tmp/fairlead-tools}

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@"; exit 1; }
has() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Debian starts a server as soon as it is installed, and at every boot. We want only the programs.
install_without_services() (
  local policy=/usr/sbin/policy-rc.d unit
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
    as_root chmod 755 "$policy"
  fi
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 -o DPkg::Use-Pty=0 install -y --no-install-recommends "$@" >/dev/null
  [[ -d /run/systemd/system ]] || return 0
  for unit in $(dpkg-query -L "$@" | grep -E '/systemd/system/[^/@]+\.(service|socket)$'); do
    as_root systemctl --quiet disable "${unit##*/}"
  done
)

# Commands that run side by side install in turn. The lock goes with the calling subshell.
take_turn() {
  exec 9<"${BASH_SOURCE[0]}"
  flock 9
}

# need_debs PACKAGE...
need_debs() (
  take_turn
  local deb missing=()
  has dpkg-query || die "this needs Debian or Ubuntu; elsewhere, install the equivalents of: $*"
  for deb; do
    dpkg-query -Wf '${db:Status-Status}\n' "$deb" 2>/dev/null | grep -qx installed || missing+=("$deb")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || has sudo || die "as root, run: apt-get install ${missing[*]}"
  say "installing with apt: ${missing[*]}"
  as_root apt-get -qq update >&2
  install_without_services "${missing[@]}"
)

# need_env NAME PACKAGE[=VERSION]...: conda-forge packages in the environment $TOOLS/NAME.
need_env() (
  take_turn
  local prefix=$TOOLS/$1 action=create package missing=()
  shift
  mkdir -p "$TOOLS"
  # The default lies in a folder that anyone may write to, and we run what is in it.
  [[ -O $TOOLS ]] || die "$TOOLS belongs to another user; set FAIRLEAD_TOOLS to a folder of your own"
  for package; do
    if [[ $package == *=* ]]; then
      compgen -G "$prefix/conda-meta/${package/=/-}[.-]*.json" >/dev/null || missing+=("$package")
    else
      compgen -G "$prefix/conda-meta/$package-[0-9]*.json" >/dev/null || missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0
  has micromamba || die "micromamba must be on PATH to install these from conda-forge: ${missing[*]}"
  say "installing from conda-forge into $prefix: ${missing[*]}"
  [[ ! -d $prefix/conda-meta ]] || action=install
  # Ansible alone has thousands of modules that no test imports.
  micromamba "$action" --quiet --yes --no-pyc --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
)
