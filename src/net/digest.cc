#include "net/digest.h"

#include <openssl/evp.h>

#include <stdexcept>

#include "net/openssl.h"

namespace fairlead::net {
namespace {
unsigned char* writable(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
}  // namespace

std::string digest(const char* algorithm, std::string_view bytes) {
  std::string sum(EVP_MAX_MD_SIZE, '\0');
  size_t size = 0;
  if (EVP_Q_digest(nullptr, algorithm, nullptr, bytes.data(), bytes.size(), writable(sum), &size) != 1) {
    throw std::runtime_error(std::string("OpenSSL cannot compute ") + algorithm + ": " + take_openssl_error());
  }
  sum.resize(size);
  return sum;
}

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(writable(text), bytes_of(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  if (text.find('-') != std::string_view::npos) return std::nullopt;  // OpenSSL would take it for the end of PEM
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
