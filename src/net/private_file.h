#pragma once

#include <filesystem>
#include <string_view>

namespace fairlead::net {

// Replaces a file whole or not at all, through any link to it. It is then the user's alone, unless it existed and
// `keep_mode` is set. Both throw std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view content, bool keep_mode = false);
void make_private_folder(const std::filesystem::path& folder);

}  // namespace fairlead::net
