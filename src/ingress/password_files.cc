#include "ingress/password_files.h"

#include <format>
#include <stdexcept>

#include "ingress/lookup.h"
#include "ingress/values.h"
#include "net/diagnostics.h"
#include "net/file.h"
#include "policy/passwords.h"

namespace fairlead::ingress {
namespace {

PasswordFile parse_users(const kube::Secret& secret, PasswordFile::Form form) {
  auto hashes = std::make_shared<policy::BasicAuth::Hashes>();
  std::string trouble;
  const auto add = [&](std::string_view user, std::string_view hash) {
    if (const char* problem = policy::problem_with_hash(hash)) {
      // A line with no hash may be a password written by mistake.
      trouble =
          hash.empty() ? "a line is not USER:HASH" : std::format("user '{}': {}", net::shortened(user, 40), problem);
    } else {
      hashes->emplace(user, hash);
    }
  };
  if (form == PasswordFile::Form::key_for_each_user) {
    for (const auto& [user, hash] : secret.data) add(user, values::trimmed(net::as_text(hash.str())));
  } else {
    const std::string text = net::as_text(std::string(entry_of(secret, "auth")));
    for (std::string_view line : net::lines_of(text)) {
      if (line.empty()) continue;
      const std::string_view user = net::take_until(line, ':');
      if (!user.starts_with('#')) add(user, net::take_until(line, ':'));
    }
  }
  if (!hashes->empty()) return {std::move(hashes), trouble};
  return {nullptr,
          std::format("Secret {} has no usable user{}{}", secret.key().text(), trouble.empty() ? "" : ": ", trouble)};
}

}  // namespace

const PasswordFile& PasswordFiles::read(const kube::Secret& secret, PasswordFile::Form form) {
  const auto [file, is_new] = files_[secret.key()].try_emplace(form);
  try {
    if (is_new) file->second = parse_users(secret, form);
  } catch (const std::exception& error) {
    file->second.problem = error.what();
  }
  return file->second;
}

}  // namespace fairlead::ingress
