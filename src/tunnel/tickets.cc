#include "tunnel/tickets.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "net/digest.h"
#include "net/openssl.h"
#include "net/random.h"

namespace fairlead::tunnel {
namespace {

constexpr size_t kIdSize = 16;
constexpr size_t kBodySize = kIdSize + sizeof(net::Address);
constexpr std::array<size_t, 2> kSealSizes{16, 12};  // for the token, and for the user
constexpr size_t kKeyMarkSize = 4;
constexpr size_t kTicketSize = kBodySize + kSealSizes[0] + kSealSizes[1] + kKeyMarkSize;
constexpr size_t kMostKeys = 8;

// A name in the token file is not the cluster's user of that name, nor is a service account one that was made again.
std::string holder_of(const Identity& user) {
  return net::digest("SHA256", user.name) + (user.file_entry.empty() ? 'c' : 'f') + user.uid;
}

std::string mac(std::string_view key, char purpose, std::string_view first, std::string_view second, size_t size) {
  const std::string input = std::string(1, purpose).append(first).append(second);
  std::string sum(32, '\0');
  if (!EVP_Q_mac(nullptr, "HMAC", nullptr, "SHA256", nullptr, key.data(), key.size(), net::bytes_of(input),
                 input.size(), reinterpret_cast<unsigned char*>(sum.data()), sum.size(), nullptr)) {
    throw std::runtime_error("OpenSSL cannot compute an HMAC: " + net::take_openssl_error());
  }
  return sum.substr(0, size);
}

std::string key_mark(std::string_view key, std::string_view ticket) {
  return mac(key, 'k', ticket.substr(0, kIdSize), {}, kKeyMarkSize);
}

// Its own inverse.
std::string veil(std::string_view key, std::string_view id, std::string owner) {
  const std::string pad = mac(key, 'v', id, {}, owner.size());
  for (size_t i = 0; i < owner.size(); ++i) owner[i] = static_cast<char>(owner[i] ^ pad[i]);
  return owner;
}

}  // namespace

Tickets::Tickets(std::string_view secret) : keys_{secret.empty() ? net::random_bytes(32) : std::string(secret)} {}

void Tickets::rotate(const std::string& secret) {
  const std::lock_guard lock(mutex_);
  std::erase(keys_, secret);
  keys_.insert(keys_.begin(), secret);
  keys_.resize(std::min(keys_.size(), kMostKeys));
}

std::vector<std::string> Tickets::keys() const {
  const std::lock_guard lock(mutex_);
  return keys_;
}

std::string Tickets::new_id() { return net::random_bytes(kIdSize); }

std::string Tickets::issue(const Place& place, const Identity& user, std::string_view token) const {
  const std::string key = keys()[0];
  const std::string body =
      place.id + veil(key, place.id, {reinterpret_cast<const char*>(&place.owner), sizeof place.owner});
  return net::base64_encode(body + mac(key, '0', body, token, kSealSizes[0]) +
                            mac(key, '1', body, holder_of(user), kSealSizes[1]) + key_mark(key, body));
}

std::optional<Tickets::Place> Tickets::open(std::string_view ticket, size_t seal, std::string_view holder) const {
  const std::string bytes = net::base64_decode(ticket).value_or("");
  if (bytes.size() != kTicketSize) return std::nullopt;
  for (const std::string& key : keys()) {
    const std::string expected =
        mac(key, static_cast<char>('0' + seal), bytes.substr(0, kBodySize), holder, kSealSizes.at(seal));
    if (CRYPTO_memcmp(expected.data(), &bytes[kBodySize + seal * kSealSizes[0]], expected.size()) != 0) continue;
    Place place{bytes.substr(0, kIdSize), {}};
    const std::string owner = veil(key, place.id, bytes.substr(kIdSize, sizeof place.owner));
    std::memcpy(static_cast<void*>(&place.owner), owner.data(), sizeof place.owner);
    return place;
  }
  return std::nullopt;
}

bool Tickets::is_under_unknown_secret(std::string_view ticket) const {
  const std::string bytes = net::base64_decode(ticket).value_or("");
  return bytes.size() == kTicketSize &&
         std::ranges::none_of(keys(), [&](const std::string& key) { return bytes.ends_with(key_mark(key, bytes)); });
}

std::optional<Tickets::Place> Tickets::open_with_token(std::string_view ticket, std::string_view token) const {
  return open(ticket, 0, token);
}

std::optional<Tickets::Place> Tickets::open_as(std::string_view ticket, const Identity& user) const {
  return open(ticket, 1, holder_of(user));
}

}  // namespace fairlead::tunnel
