#pragma once

#include <string>
#include <vector>

#include "tunnel/login_file.h"

namespace fairlead::tunnel {

// The laptop's commands. Each returns its exit code, and throws std::invalid_argument for wrong usage and
// std::runtime_error for a failure.

// Which login to use, and what overrides it. FAIRLEAD_TOKEN does too.
struct Choice {
  std::string server;
  std::string ca_file;
  std::string ns;
};

// A stored token is used only for the server that it was stored for.
Login choose_login(const Choice& choice);

// `login` has what the flags said; its `server` is as the user typed it.
int log_in(Login login, const std::string& ca_file, const std::string& basic_auth_file);
int log_out(const std::string& server);
int list_targets(const Choice& choice, bool json);

int connect(const Choice& choice, std::string target, const std::string& port);
int forward(const Choice& choice, std::string target, const std::vector<std::string>& ports);
int ssh_config(const Choice& choice, bool install);

}  // namespace fairlead::tunnel
