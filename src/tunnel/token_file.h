#pragma once

#include <map>
#include <string>

#include "net/loop.h"
#include "tunnel/petition.h"

namespace fairlead::tunnel {

// Users by the digest of their token.
using TokenTable = std::map<std::string, Identity>;

std::string token_digest(std::string_view token);
// Reads the API server's static-token CSV. A line that is not valid is left out, and `problems` says why.
TokenTable parse_token_file(std::string_view text, std::vector<std::string>& problems);

// A token file, followed as it changes.
class TokenFile {
 public:
  // Throws std::runtime_error if it cannot be read or has a bad line.
  explicit TokenFile(std::string path);
  const Identity* find(const std::string& digest) const;

 private:
  void poll();

  std::string path_;
  std::string loaded_;
  std::string seen_;
  bool unreadable_ = false;
  TokenTable users_;
  net::Timer poll_timer_{[this] { poll(); }};
};

}  // namespace fairlead::tunnel
