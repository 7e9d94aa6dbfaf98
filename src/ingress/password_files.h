#pragma once

#include <map>
#include <memory>
#include <string>

#include "kube/objects.h"
#include "policy/policy.h"

namespace fairlead::ingress {

struct PasswordFile {
  enum class Form : uint8_t { htpasswd, key_for_each_user };

  std::shared_ptr<const policy::BasicAuth::Hashes> hashes;  // null if it is of no use
  std::string problem;                                      // why so, or why some user cannot log in
};

// The users in Secrets, parsed once however many Ingresses name them.
class PasswordFiles {
 public:
  const PasswordFile& read(const kube::Secret& secret, PasswordFile::Form form);
  // The Secret has changed, or nothing names it any more.
  void forget(const kube::Key& secret) { files_.erase(secret); }

 private:
  std::map<kube::Key, std::map<PasswordFile::Form, PasswordFile>> files_;
};

}  // namespace fairlead::ingress
