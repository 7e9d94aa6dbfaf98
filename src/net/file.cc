#include "net/file.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <stdexcept>

#include "net/ascii.h"
#include "net/descriptor.h"

namespace fairlead::net {
namespace {

std::string read_to_end(int fd, const std::string& name) {
  constexpr size_t kLimit = 16 * 1024 * 1024;
  std::string content;
  std::array<char, 16384> block;
  while (content.size() <= kLimit) {
    const ssize_t count = ::read(fd, block.data(), block.size());
    if (count < 0) throw_errno("cannot read " + name);
    if (count == 0) return content;
    content.append(block.data(), static_cast<size_t>(count));
  }
  throw std::runtime_error("cannot read " + name + ": it is larger than 16 MiB");
}

std::string require_text(std::string saved, const std::string& name) {
  std::string text = as_text(std::move(saved));
  if (!text.contains('\0')) return text;
  throw std::runtime_error("cannot read " + name +
                           ": it is not text; save it as UTF-8, or a certificate or key as PEM");
}

std::string from_utf16(std::string_view bytes) {
  const size_t high = bytes.starts_with('\xFE') ? 0 : 1;
  std::u16string units(bytes.size() / 2, 0);
  for (size_t i = 0; i < units.size(); ++i) {
    units[i] = static_cast<char16_t>(static_cast<uint8_t>(bytes[2 * i + high]) << 8 |
                                     static_cast<uint8_t>(bytes[2 * i + 1 - high]));
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

}  // namespace

std::string read_bytes(const std::string& path) {
  // It may be a key, which the message below would repeat.
  if (path.contains("-----BEGIN")) throw std::runtime_error("PEM text was given where the name of a file is needed");
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_errno("cannot read " + path);
  return read_to_end(file.get(), path);
}

std::string read_file(const std::string& path) { return require_text(read_bytes(path), path); }

std::string read_all(int fd, const std::string& name) { return require_text(read_to_end(fd, name), name); }

std::string as_text(std::string saved) {
  // A shell's `>>` may have added UTF-8 to UTF-16, which would pass for Chinese. Left as it is, it has NULs.
  const bool is_marked = saved.starts_with("\xFF\xFE") || saved.starts_with("\xFE\xFF");
  if (is_marked && saved.size() % 2 == 0 && (!saved.ends_with('\n') || saved.ends_with({"\0\n", 2}))) {
    saved = from_utf16(saved);
  }
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  size_t size = 0;
  for (std::string_view rest = saved; !rest.empty();) {
    // On any line, as `cat` leaves it.
    if (rest.starts_with(kMark)) rest.remove_prefix(kMark.size());
    const auto length =
        static_cast<size_t>(std::ranges::find_if(rest, [](char c) { return c == '\r' || c == '\n'; }) - rest.begin());
    std::char_traits<char>::move(&saved[size], rest.data(), length);
    size += length;
    rest.remove_prefix(length);
    if (rest.empty()) break;
    // Two CRs are what converting CRLF once more gives.
    rest.remove_prefix(rest.starts_with("\r\r\n") ? 3 : rest.starts_with("\r\n") ? 2 : 1);
    saved[size++] = '\n';
  }
  saved.resize(size);
  return saved;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) lines.push_back(trim(take_until(text, '\n')));
  return lines;
}

std::string filled_lines(std::string_view text) {
  std::string filled;
  while (!text.empty()) {
    if (const std::string_view line = trim(take_until(text, '\n')); !line.empty()) filled.append(line) += '\n';
  }
  return filled;
}

std::string sole_line(std::string_view text, const std::string& source) {
  std::string line = filled_lines(text);
  if (line.empty()) throw std::runtime_error(source + " is empty");
  line.pop_back();
  if (any_byte(line, [](uint8_t byte) { return (byte < ' ' && byte != '\t') || byte == 0x7f; })) {
    throw std::runtime_error(source + " must be one line of text");
  }
  return line;
}

}  // namespace fairlead::net
