#include "tunnel/token_file.h"

#include <format>
#include <stdexcept>

#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/digest.h"
#include "net/file.h"

namespace fairlead::tunnel {
namespace {

constexpr auto kTokenFilePoll = std::chrono::milliseconds(400);

// RFC 4180, within one line. Nothing if a quote is left open.
std::optional<std::vector<std::string>> csv_columns(std::string_view line) {
  std::vector<std::string> columns(1);
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && !(quoted && line.substr(i + 1).starts_with('"'))) {
      quoted = !quoted;
    } else if (line[i] == ',' && !quoted) {
      columns.emplace_back();
    } else {
      columns.back() += line[i];
      if (line[i] == '"') ++i;
    }
  }
  for (std::string& column : columns) column = std::string(net::trim(column));
  while (columns.size() > 3 && columns.back().empty()) columns.pop_back();  // a spreadsheet's
  return quoted ? std::nullopt : std::optional(columns);
}

}  // namespace

std::string token_digest(std::string_view token) { return net::digest("SHA256", token); }

TokenTable parse_token_file(std::string_view text, std::vector<std::string>& problems) {
  TokenTable users;
  size_t number = 0;
  for (const std::string_view line : net::lines_of(text)) {
    ++number;
    // The API server has no comments, but whoever puts a `#` before a token means to withdraw it.
    if (line.find_first_not_of(',') == std::string_view::npos || line.starts_with('#')) continue;
    const auto complain = [&](std::string_view what) { problems.push_back(std::format("{}: {}", number, what)); };
    const auto columns = csv_columns(line);
    if (!columns || columns->size() < 3 || columns->size() > 4 || (*columns)[0].empty() || (*columns)[1].empty()) {
      complain(R"(a line is token,user,uid or token,user,uid,"group1,group2", with commas)");
    } else {
      Identity user{.name = (*columns)[1], .uid = (*columns)[2], .file_entry = token_digest((*columns)[0])};
      for (std::string_view groups = columns->size() > 3 ? std::string_view((*columns)[3]) : ""; !groups.empty();) {
        user.groups.emplace_back(net::trim(net::take_until(groups, ',')));
      }
      user.groups.emplace_back("system:authenticated");
      if (!users.emplace(user.file_entry, user).second) complain("an earlier line has the same token");
    }
  }
  return users;
}

TokenFile::TokenFile(std::string path) : path_(std::move(path)), loaded_(net::read_file(path_)), seen_(loaded_) {
  std::vector<std::string> problems;
  users_ = parse_token_file(loaded_, problems);
  if (!problems.empty()) throw std::runtime_error(path_ + ':' + problems[0]);
  poll_timer_.start(kTokenFilePoll);
}

const Identity* TokenFile::find(const std::string& digest) const {
  const auto found = users_.find(digest);
  return found == users_.end() ? nullptr : &found->second;
}

void TokenFile::poll() {
  poll_timer_.start(kTokenFilePoll);
  std::string text;
  try {
    text = net::read_file(path_);
    unreadable_ = false;
  } catch (const std::runtime_error& error) {
    if (!std::exchange(unreadable_, true)) net::say(std::string(error.what()) + "; its last tokens stay valid");
    return;
  }
  // Twice the same, so that a file caught half written ends nobody's stream.
  if (std::exchange(seen_, text) != text || text == loaded_) return;
  loaded_ = std::move(text);
  std::vector<std::string> problems;
  users_ = parse_token_file(loaded_, problems);
  if (!problems.empty()) net::say(std::format("{}:{}; {} bad line(s) left out", path_, problems[0], problems.size()));
  net::say(std::format("{} now has {} token(s)", path_, users_.size()));
}

}  // namespace fairlead::tunnel
