# shellcheck shell=bash
# `./dev fuzz`.

cmd_fuzz() {
  local seconds=${1:-30} source name scratch
  [[ $# -le 1 && $seconds =~ ^[1-9][0-9]*$ ]] || { usage >&2; exit 2; }
  need_debs "${BUILD_DEBS[@]}" clang-19 libclang-rt-19-dev llvm-19
  build fuzz
  for source in tests/fuzz/*.cc; do
    name=$(basename "$source" .cc)
    scratch=build/fuzz/corpus/$name
    mkdir -p "$scratch"
    say "fuzzing $name for $seconds s"
    # libFuzzer writes only to the first folder, so the seeds stay as committed.
    "build/fuzz/fuzz_$name" -max_total_time="$seconds" -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
      -artifact_prefix="build/fuzz/$name-" "$scratch" "tests/fuzz/corpus/$name"
  done
}
