// fuzz_replay TARGET FILE...: runs a target on each file, with any compiler and no libFuzzer.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <span>

#include "support/target.h"

using namespace fairlead::fuzz;

int main(int count, char** arguments) {
  require(count > 2 && Target::all().contains(arguments[1]), "the arguments are a target and at least one file");
  for (const char* path : std::span(arguments + 2, arguments + count)) {
    std::fprintf(stderr, "%s\n", path);
    std::ifstream file(path, std::ios::binary);
    require(file.is_open(), "the file can be read");
    const std::vector<char> input(std::istreambuf_iterator<char>(file), {});
    Target::all()[arguments[1]]({input.data(), input.size()});
  }
}
