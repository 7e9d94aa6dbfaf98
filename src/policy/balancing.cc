#include "policy/balancing.h"

#include <openssl/evp.h>

#include <cstring>
#include <format>

#include "net/ascii.h"
#include "net/digest.h"
#include "net/random.h"

namespace fairlead::policy {
namespace {

bool usable(const client::Backend* backend) { return backend && backend->has_endpoints(); }

bool lists(const client::Backend* backend, std::optional<uint64_t> endpoint) {
  return backend && std::ranges::any_of(backend->addresses, [&](const net::Address& address) {
           return client::endpoint_id(address) == endpoint;
         });
}

// One block of AES. A cookie is an endpoint's id and then zeros, which a forged one does not decrypt to.
using Block = std::array<uint64_t, 2>;

Block cipher(const Affinity& affinity, Block block, bool encrypt) {
  thread_local const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(EVP_CIPHER_CTX_new(),
                                                                                             EVP_CIPHER_CTX_free);
  const Block key{affinity.key, 0};
  auto* bytes = reinterpret_cast<unsigned char*>(block.data());
  // Naming the cipher again would look it up again.
  const EVP_CIPHER* aes = EVP_CIPHER_CTX_get0_cipher(context.get()) ? nullptr : EVP_aes_128_ecb();
  EVP_CipherInit_ex2(context.get(), aes, reinterpret_cast<const unsigned char*>(key.data()), nullptr, encrypt, nullptr);
  return EVP_Cipher(context.get(), bytes, bytes, sizeof block) > 0 ? block : Block{};
}

std::optional<uint64_t> remembered(const Affinity* affinity, const Facts& facts) {
  const std::string bytes = affinity ? net::base64_decode(facts.cookie(affinity->cookie)).value_or("") : "";
  Block block{};
  if (!affinity || bytes.size() != sizeof block) return std::nullopt;
  std::memcpy(block.data(), bytes.data(), sizeof block);
  block = cipher(*affinity, block, false);
  return block[1] == 0 ? std::optional(block[0]) : std::nullopt;
}

std::optional<bool> always_or_never(std::string_view value) {
  if (value == "always" || value == "never") return value == "always";
  return std::nullopt;
}

// What the request itself asks for, if anything.
std::optional<bool> asks_for(const Canary& canary, const Facts& facts) {
  if (const auto value = canary.header.empty() ? std::nullopt : facts.request->find(canary.header)) {
    if (!canary.header_value.empty()) {
      if (*value == canary.header_value) return true;
    } else if (canary.header_pattern) {
      if (canary.header_pattern->match(*value) == Regex::Outcome::yes) return true;
    } else if (const auto decided = always_or_never(*value)) {
      return decided;
    }
  }
  return canary.cookie.empty() ? std::nullopt : always_or_never(facts.cookie(canary.cookie));
}

}  // namespace

Choice Choice::make(const Policy& policy, const client::Backend* usual, const Facts& facts) {
  if (facts.secure && policy.secure_backend) usual = policy.secure_backend.get();
  Choice choice{.backend = usual, .affinity = policy.affinity.get()};
  const std::optional<Template>* hash_by = &policy.hash_by;

  if (const Canary* canary = policy.canary.get(); canary && usable(canary->backend.get())) {
    const Affinity* its_affinity = canary->affinity ? &*canary->affinity : choice.affinity;
    std::optional<bool> chosen = asks_for(*canary, facts);
    // A session stays on its side of the weights.
    if (!chosen && lists(canary->backend.get(), remembered(its_affinity, facts))) chosen = true;
    if (!chosen && lists(usual, remembered(choice.affinity, facts))) chosen = false;
    if (chosen.value_or(net::random_bits() % std::max(canary->weight_total, 1U) < canary->weight)) {
      const BackendPointer& backend = facts.secure && canary->secure_backend ? canary->secure_backend : canary->backend;
      choice = {.backend = backend.get(), .affinity = its_affinity};
      hash_by = &canary->hash_by;
    }
  }
  if (!usable(choice.backend)) return {.backend = usable(policy.fallback.get()) ? policy.fallback.get() : nullptr};
  choice.preference.endpoint = remembered(choice.affinity, facts);
  if (const auto& key = *hash_by) choice.preference.hash = client::stable_hash(key->expand(facts));
  return choice;
}

std::optional<std::string> Choice::cookie_for(const net::Address& used, bool secure) const {
  const uint64_t id = client::endpoint_id(used);
  if (!affinity || preference.endpoint == id) return std::nullopt;
  if (!affinity->change_on_failure && lists(backend, preference.endpoint)) return std::nullopt;
  const Block sealed = cipher(*affinity, {id, 0}, true);
  const std::string value = net::base64_encode({reinterpret_cast<const char*>(sealed.data()), sizeof sealed});
  std::string cookie = std::format("{}={}{}", affinity->cookie, value, affinity->attributes);
  if (affinity->expires) {
    const std::time_t when =
        std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() + *affinity->expires);
    cookie += "; Expires=" + http::date_text(when);
  }
  if (secure && !affinity->attributes.contains("; Secure")) cookie += "; Secure";
  return cookie + "; HttpOnly";
}

}  // namespace fairlead::policy
