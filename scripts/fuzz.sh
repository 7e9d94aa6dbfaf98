# shellcheck shell=bash
# `./dev fuzz [SECONDS] [TARGET...]`.

cmd_fuzz() {
  local seconds=30 name scratch
  if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
    seconds=$1
    shift
  fi
  local targets=("$@") known=(tests/fuzz/corpus/*)
  known=("${known[@]##*/}")
  (($# > 0)) || targets=("${known[@]}")
  for name in "${targets[@]}"; do
    [[ -f tests/fuzz/dictionaries/$name ]] && continue
    say "there is no fuzz target '$name'; choose from: ${known[*]}"
    exit 2
  done
  need_debs "${BUILD_DEBS[@]}" clang-22 libclang-rt-22-dev llvm-22
  build fuzz fuzzer
  for name in "${targets[@]}"; do
    scratch=build/fuzz/corpus/$name
    mkdir -p "$scratch"
    say "fuzzing $name for $seconds s"
    # libFuzzer writes only to the first folder, so the seeds stay as committed.
    build/fuzz/fuzzer --target="$name" -max_total_time="$seconds" -max_len=4096 -timeout=60 -verbosity=0 -print_funcs=0 \
      -print_final_stats=1 -dict="tests/fuzz/dictionaries/$name" -artifact_prefix="build/fuzz/$name-" \
      "$scratch" "tests/fuzz/corpus/$name"
  done
}
