#include "admin/page.h"

#include <algorithm>
#include <array>

namespace fairlead::admin {

const PageFile* find_page_file(std::string_view path) {
  static constexpr auto kFiles = std::to_array<PageFile>({
      {
          "/",
          "text/html; charset=utf-8",
#include "index.html.inc"
      },
      {
          "/page.css",
          "text/css; charset=utf-8",
#include "page.css.inc"
      },
      {
          "/page.js",
          "text/javascript; charset=utf-8",
#include "page.js.inc"
      },
      {
          "/icon.svg",
          "image/svg+xml",
#include "icon.svg.inc"
      },
  });
  const auto* file = std::ranges::find(kFiles, path, &PageFile::path);
  return file == kFiles.end() ? nullptr : file;
}

}  // namespace fairlead::admin
