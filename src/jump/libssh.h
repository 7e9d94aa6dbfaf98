#pragma once

#include <libssh/libssh.h>
#include <libssh/server.h>

#include <memory>
#include <string>

namespace fairlead::jump {

struct Free {
  void operator()(ssh_bind bind) const { ssh_bind_free(bind); }
  void operator()(ssh_session session) const { ssh_free(session); }
  void operator()(ssh_message message) const { ssh_message_free(message); }
  void operator()(ssh_key key) const { ssh_key_free(key); }
  void operator()(char* text) const { ssh_string_free_char(text); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;
using Message = Owned<ssh_message_struct>;

// As `ssh-keygen -l` prints it. Empty if libssh cannot tell.
inline std::string fingerprint_of(ssh_key key) {
  unsigned char* hash = nullptr;
  size_t size = 0;
  if (ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size) != SSH_OK) return {};
  const Owned<char> text(ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size));
  ssh_clean_pubkey_hash(&hash);
  return text ? text.get() : "";
}

}  // namespace fairlead::jump
