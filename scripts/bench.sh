# shellcheck shell=bash
# `./dev bench`.

# bench_feature NAME [ARG...]
bench_feature() {
  need_debs "${BUILD_DEBS[@]}"
  tests/lab/cluster install
  need_env bench python=3.11
  build release fairlead bench_tools
  exec "$TOOLS/bench/bin/python" -m "bench.${1//-/_}" "${@:2}"
}

bench_admin() {
  need_debs "${BUILD_DEBS[@]}" nghttp2-client valgrind
  need_env bench python=3.11
  build release fairlead
  exec "$TOOLS/bench/bin/python" -m bench.admin "$@"
}

bench_features() {
  need_debs "${BUILD_DEBS[@]}"
  need_env bench python=3.11 nginx
  build release fairlead bench_tools
  PATH=$TOOLS/bench/bin:$PATH exec "$TOOLS/bench/bin/python" -m bench.features "$@"
}

cmd_bench() {
  [[ ${1:-} != features ]] || bench_features "${@:2}"
  [[ ${1:-} != admin ]] || bench_admin "${@:2}"
  [[ $# -eq 0 || ! -e bench/${1//-/_}/__main__.py ]] || bench_feature "$@"
  need_debs "${BUILD_DEBS[@]}" haproxy nghttp2-proxy h2o iproute2
  need_env bench python=3.11 nginx traefik caddy matplotlib-base
  build release fairlead bench_tools
  PATH=$TOOLS/bench/bin:$PATH exec "$TOOLS/bench/bin/python" -m bench "$@"
}
