#include "jump/identity.h"

#include <unistd.h>

#include <format>
#include <stdexcept>

#include "net/diagnostics.h"
#include "net/file.h"
#include "net/private_file.h"

namespace fairlead::jump {
namespace {

// Without the large Diffie-Hellman groups, with which any stranger could hold up the loop.
constexpr const char* kKeyExchanges =
    "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384,ecdh-sha2-nistp521,"
    "diffie-hellman-group14-sha256";
// Unless it is given a list, libssh takes SHA-1 signatures too.
constexpr const char* kSignatures =
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256";

Owned<ssh_key_struct> read_host_key(const std::string& path) {
  const std::string text = net::filled_lines(net::read_file(path));
  const ssh_auth_callback no_passphrase = [](const char*, char*, size_t, int, int, void*) { return -1; };
  ssh_key key = nullptr;
  if (ssh_pki_import_privkey_base64(text.c_str(), nullptr, no_passphrase, nullptr, &key) != SSH_OK) {
    throw std::runtime_error(std::format("--host-key {}: it is not a private key without a passphrase", path));
  }
  return Owned<ssh_key_struct>(key);
}

void save_host_key(ssh_key key, const std::string& path) {
  char* exported = nullptr;
  ssh_pki_export_privkey_base64(key, nullptr, nullptr, nullptr, &exported);
  const Owned<char> text(exported);
  try {
    if (!text) throw std::runtime_error("it cannot be exported");
    net::replace_file(path, text.get());
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::format("cannot save a new host key in {}: {}", path, error.what()));
  }
}

Owned<ssh_key_struct> find_host_key(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) continue;
    auto key = read_host_key(path);
    net::say(std::format("host key {} from {}", fingerprint_of(key.get()), path));
    return key;
  }
  ssh_key generated = nullptr;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Debian 12's libssh lacks its successor
  if (ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, &generated) != SSH_OK)
    throw std::runtime_error("cannot make a host key");
#pragma GCC diagnostic pop
  Owned<ssh_key_struct> key(generated);
  if (!paths.empty()) save_host_key(generated, paths.back());
  net::say(std::format("host key {} is new, and {}", fingerprint_of(generated),
                       paths.empty() ? "for this run only; --host-key FILE keeps it" : "saved in " + paths.back()));
  return key;
}

}  // namespace

Owned<ssh_bind_struct> load_identity(const std::vector<std::string>& paths) {
  Owned<ssh_bind_struct> bind(ssh_bind_new());
  const auto set = [&](ssh_bind_options_e option, const void* value) {
    if (ssh_bind_options_set(bind.get(), option, value) == SSH_OK) return;
    throw std::runtime_error(std::format("cannot set up SSH: {}", ssh_get_error(bind.get())));
  };
  const bool read_system_configuration = false;
  set(SSH_BIND_OPTIONS_PROCESS_CONFIG, &read_system_configuration);
  set(SSH_BIND_OPTIONS_BANNER, "Fairlead");
  set(SSH_BIND_OPTIONS_KEY_EXCHANGE, kKeyExchanges);
  set(SSH_BIND_OPTIONS_PUBKEY_ACCEPTED_KEY_TYPES, kSignatures);
  set(SSH_BIND_OPTIONS_IMPORT_KEY, find_host_key(paths).release());
  return bind;
}

}  // namespace fairlead::jump
