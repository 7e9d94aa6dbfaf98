// fuzzer --target=NAME [libFuzzer's arguments]. libFuzzer passes over what starts with two dashes.
#include <cstdint>
#include <span>

#include "support/target.h"

using namespace fairlead::fuzz;

namespace {
Target::Run chosen = nullptr;
}

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  for (const std::string_view argument : std::span(*arguments, static_cast<size_t>(*count))) {
    for (const auto& [name, run] : Target::all()) {
      if (argument == std::string("--target=").append(name)) chosen = run;
    }
  }
  require(chosen != nullptr, "--target= names a folder of tests/fuzz/corpus");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  chosen({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
