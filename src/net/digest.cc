#include "net/digest.h"

#include <openssl/evp.h>

#include <array>
#include <map>
#include <stdexcept>

#include "net/openssl.h"

namespace fairlead::net {
namespace {
unsigned char* writable(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// Looking an algorithm up takes locks, and longer than hashing a short text. So each thread keeps its contexts.
EVP_MD_CTX* started_context(const char* algorithm) {
  using Context = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;
  thread_local std::map<std::string, Context, std::less<>> contexts;
  if (const auto known = contexts.find(std::string_view(algorithm)); known != contexts.end()) {
    return EVP_DigestInit_ex2(known->second.get(), nullptr, nullptr) == 1 ? known->second.get() : nullptr;
  }
  Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> fetched(EVP_MD_fetch(nullptr, algorithm, nullptr), EVP_MD_free);
  if (!context || !fetched || EVP_DigestInit_ex2(context.get(), fetched.get(), nullptr) != 1) return nullptr;
  return contexts.emplace(algorithm, std::move(context)).first->second.get();
}
}  // namespace

std::string digest(const char* algorithm, std::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> sum;
  unsigned size = 0;
  EVP_MD_CTX* context = started_context(algorithm);
  if (!context || EVP_DigestUpdate(context, bytes.data(), bytes.size()) != 1 ||
      EVP_DigestFinal_ex(context, sum.data(), &size) != 1) {
    throw std::runtime_error(std::string("OpenSSL cannot compute ") + algorithm + ": " + take_openssl_error());
  }
  return {reinterpret_cast<const char*>(sum.data()), size};
}

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(writable(text), bytes_of(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  if (text.contains('-')) return std::nullopt;  // OpenSSL would take it for the end of PEM
  const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> decoder(EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free);
  std::string bytes(text.size() + 3, '\0');
  int size = 0;
  int rest = 0;
  EVP_DecodeInit(decoder.get());
  if (EVP_DecodeUpdate(decoder.get(), writable(bytes), &size, bytes_of(text), static_cast<int>(text.size())) < 0 ||
      EVP_DecodeFinal(decoder.get(), writable(bytes) + size, &rest) < 0) {
    return std::nullopt;
  }
  bytes.resize(static_cast<size_t>(size) + static_cast<size_t>(rest));
  return bytes;
}

}  // namespace fairlead::net
