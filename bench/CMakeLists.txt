# The benchmark's load generator and relay. They share no code with the product that they measure.
find_package(OpenSSL REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(BENCH_NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)

add_executable(bench_load EXCLUDE_FROM_ALL
  tools/connection.cc tools/http1.cc tools/http2.cc tools/load.cc tools/load_main.cc)
target_link_libraries(bench_load PRIVATE CLI11::CLI11 OpenSSL::SSL PkgConfig::BENCH_NGHTTP2)

add_executable(bench_relay EXCLUDE_FROM_ALL tools/relay.cc)
target_link_libraries(bench_relay PRIVATE CLI11::CLI11)

set_target_properties(bench_load bench_relay PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(bench_tools DEPENDS bench_load bench_relay)
