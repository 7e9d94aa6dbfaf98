#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fairlead::net {

// The whole of a file. Throws std::runtime_error, naming the path, if it is unreadable or over 16 MiB.
std::string read_bytes(const std::string& path);
// The same through as_text(), for all that people write. It also throws if that is not text.
std::string read_file(const std::string& path);
// The same for what is open already.
std::string read_all(int fd, const std::string& name);

// What an editor or a shell saved, in UTF-8 or in UTF-16 with its mark, as UTF-8 with no marks and with LF for line
// ends.
std::string as_text(std::string saved);

// Without the blanks around each.
std::vector<std::string_view> lines_of(std::string_view text);
// Those that are not empty, each with its LF.
std::string filled_lines(std::string_view text);
// The only one of those, which `source` names in the std::runtime_error if there is none, or more.
std::string sole_line(std::string_view text, const std::string& source);

}  // namespace fairlead::net
