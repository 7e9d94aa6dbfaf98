#pragma once

#include <optional>
#include <string>

#include "http/head.h"
#include "net/address.h"

namespace fairlead::admin {

// Throws std::runtime_error, naming the file, unless it holds a token that is fit for use.
std::string read_token(const std::string& path);

// Who may see the page and use its API.
class Access {
 public:
  struct Refusal {
    int status;
    std::string_view why;
  };
  enum class Wants : uint8_t { page, api };

  // With no file, only this machine may. The file is read for each request, so the token can be replaced.
  explicit Access(std::string token_file);

  std::optional<Refusal> judge(const http::Head& request, const net::Address& peer, Wants wants) const;

 private:
  std::optional<Refusal> judge_token(const http::Head& request) const;

  std::string token_file_;
};

}  // namespace fairlead::admin
