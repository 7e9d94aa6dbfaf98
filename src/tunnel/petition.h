#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/backend.h"
#include "kube/api_client.h"

namespace fairlead::tunnel {

// What workers ask the control thread, and what it answers.

struct Identity {
  std::string name;
  std::string uid{};
  std::vector<std::string> groups{};
  std::string extra = "{}";  // JSON, as the TokenReview gave it
  std::string file_entry{};  // the digest of its token, if that is in the token file
};

struct Wish {
  std::string target;
  std::string ns{};  // empty if the caller named none
  uint16_t port = 0;
  bool skypilot_only = false;
};

// Whom we let through to where.
struct Grant {
  std::string place() const { return ns.empty() ? name : ns + '/' + name; }
  // For the user, if a failure to connect was a refusal.
  std::optional<std::string> explain_if_refused(std::string_view failure) const;

  Identity user;
  std::string ns{};  // empty for a fixed target
  std::string name{};
  uint16_t port = 0;
  std::shared_ptr<const client::Backend> direct{};  // either may be null
  std::shared_ptr<const kube::Access> api{};
};

// `text` is for the caller: one line, with the fix. `detail` is for the log.
struct Refusal {
  int status;
  std::string text;
  std::string detail{};
};

struct Petition {
  enum class Kind { identify, list, open, review };

  Kind kind;
  std::string token{};
  net::Address client{};
  Wish wish{};
  Grant held{};  // to review
};

struct Verdict {
  std::optional<Refusal> refusal;
  Grant grant;       // its user is set as soon as that is known
  std::string list;  // JSON
};

}  // namespace fairlead::tunnel
