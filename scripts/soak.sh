# shellcheck shell=bash
# `./dev soak`.

cmd_soak() {
  local preset=release
  [[ " $* " != *" --tsan "* ]] || preset=tsan
  need_env test python=3.11 h2 cryptography
  if [[ " $* " != *" --help "* ]]; then
    need_debs "${BUILD_DEBS[@]}"
    tests/lab/cluster install
    build "$preset" fairlead
  fi
  PYTHONPATH=tests FAIRLEAD_BINARY=build/$preset/fairlead exec "$TOOLS/test/bin/python" -m soak "$@"
}
