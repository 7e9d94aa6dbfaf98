#include "policy/passwords.h"

#include <crypt.h>
#include <openssl/crypto.h>

#include <array>
#include <memory>

#include "net/ascii.h"
#include "net/digest.h"
#include "net/number.h"

namespace fairlead::policy {
namespace {

constexpr int kHighestBcryptCost = 14;
constexpr int kMostShaRounds = 1'000'000;
constexpr size_t kSha1Size = 20;
constexpr size_t kLongestPassword = 512;  // SHA-crypt's cost grows with its square

bool equal_in_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

// Apache's variant of MD5-crypt, which differs in a constant that libxcrypt does not let us set.
std::string apr1(const std::string& password, std::string_view salt_text) {
  const std::string salt(salt_text.substr(0, std::min<size_t>(salt_text.find('$'), 8)));
  const auto md5 = [](const std::string& text) { return net::digest("MD5", text); };
  const std::string alternate = md5(password + salt + password);
  std::string text = password + "$apr1$" + salt;
  for (size_t i = 0; i < password.size(); ++i) text += alternate[i % alternate.size()];
  for (size_t bits = password.size(); bits != 0; bits >>= 1) text += bits & 1 ? '\0' : password[0];
  std::string sum = md5(text);
  for (int round = 0; round < 1000; ++round) {
    text = round & 1 ? password : sum;
    text.append(round % 3 ? salt : "").append(round % 7 ? password : "").append(round & 1 ? sum : password);
    sum = md5(text);
  }

  constexpr std::string_view kDigits = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  constexpr std::array<size_t, 16> kByteOrder = {12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11};
  std::string result = "$apr1$" + salt + '$';
  unsigned pending = 0;
  int bits = 0;
  for (const size_t index : kByteOrder) {
    pending |= unsigned{static_cast<uint8_t>(sum[index])} << bits;
    for (bits += 8; bits >= 6; bits -= 6, pending >>= 6) result += kDigits[pending & 63];
  }
  return result + kDigits[pending];
}

}  // namespace

const char* problem_with_hash(std::string_view hash) {
  if (hash.starts_with("$2")) {
    const auto cost = hash.size() == 60 ? net::parse_number<int>(hash.substr(4, 2)) : std::nullopt;
    return !cost ? "it is not a whole bcrypt hash" : *cost > kHighestBcryptCost ? "bcrypt's cost is over 14" : nullptr;
  }
  if (hash.starts_with("$5$rounds=") || hash.starts_with("$6$rounds=")) {
    hash.remove_prefix(hash.find('=') + 1);
    const bool cheap =
        net::parse_number<int>(net::take_until(hash, '$')).value_or(kMostShaRounds + 1) <= kMostShaRounds;
    return cheap ? nullptr : "it has over a million rounds";
  }
  for (const std::string_view scheme : {"$apr1$", "$1$", "$5$", "$6$", "$y$j9T$", "{SHA}", "{SSHA}", "{PLAIN}"}) {
    if (hash.starts_with(scheme)) return nullptr;
  }
  const bool des = hash.size() == 13 && hash[0] != '$' && hash[0] != '_' && hash[0] != '{';
  return des ? nullptr : "its scheme is unknown; make it with htpasswd -B";
}

bool password_matches(const std::string& password, const std::string& hash) {
  if (password.size() > kLongestPassword || password.contains('\0')) return false;
  if (hash.starts_with("{PLAIN}")) return equal_in_constant_time(password, hash.substr(7));
  if (hash.starts_with("$apr1$")) return equal_in_constant_time(apr1(password, std::string_view(hash).substr(6)), hash);
  if (hash.starts_with("{SHA}") || hash.starts_with("{SSHA}")) {
    const std::string bytes = net::base64_decode(std::string_view(hash).substr(hash.find('}') + 1)).value_or("");
    return bytes.size() >= kSha1Size &&
           equal_in_constant_time(net::digest("SHA1", password + bytes.substr(kSha1Size)), bytes.substr(0, kSha1Size));
  }
  const auto space = std::make_unique<crypt_data>();
  const char* computed = crypt_rn(password.c_str(), hash.c_str(), space.get(), sizeof *space);
  return computed && equal_in_constant_time(computed, hash);
}

}  // namespace fairlead::policy
