#pragma once

#include <string_view>

namespace fairlead::admin {

struct PageFile {
  std::string_view path;
  std::string_view type;
  std::string_view content;
};

// The files of page/, which the build puts into the program. Null for any other path.
const PageFile* find_page_file(std::string_view path);

}  // namespace fairlead::admin
