#pragma once

#include <filesystem>
#include <string_view>

namespace fairlead::tunnel {

// Replaces a file whole or not at all, through any link to it. A new one, and any folder made for it, is the user's
// alone; so is an old one, unless `keep_mode`. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view content, bool keep_mode = false);
void make_private_folder(const std::filesystem::path& folder);

std::filesystem::path home_folder();

}  // namespace fairlead::tunnel
