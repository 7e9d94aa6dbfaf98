#pragma once

#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "policy/policy.h"

// The forms that annotations' values take. Each function throws std::invalid_argument, saying what it expected.
namespace fairlead::ingress::values {

[[noreturn]] void refuse(const std::string& why);

std::string_view trimmed(std::string_view value);
// The parts between any of `separators`, trimmed, without the empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators = ",\n");

bool boolean(std::string_view text);
uint32_t number_within(std::string_view text, uint32_t least, uint32_t most);
inline uint32_t number(std::string_view text) { return number_within(text, 0, std::numeric_limits<int>::max()); }
int depth(std::string_view text);
int redirect_status(std::string_view text);
int error_status(std::string_view text);
std::vector<int> error_statuses(std::string_view text);
net::Duration seconds(std::string_view text);
uint64_t size(std::string_view text);

std::string token(std::string_view text);
std::string field_value(std::string_view text);
// A field's value that may be written over several lines.
std::string field_list(std::string_view text);
// A token that does not name a field which frames or routes a message.
std::string settable_field(std::string_view text);
std::vector<std::string> settable_fields(std::string_view text);
// Each costs every request some work.
void require_few_fields(size_t count);
std::string cookie_attribute(std::string_view text);
std::string host_name(std::string_view text);
// Keeps the valid ones in `names`, even if it then throws.
void host_names(std::string_view text, std::vector<std::string>& names);
std::string object_name(std::string_view text);
std::string plain_path(std::string_view text);
std::vector<std::string> plain_paths(std::string_view text);
std::vector<net::Cidr> ranges(std::string_view text);
std::string ciphers(std::string_view text);
void tls_versions(std::string_view text, net::TlsParameters& parameters);

policy::Template with_variables(std::string_view text);
policy::Template location(std::string_view text);
std::optional<policy::Substitution> substitution(std::string_view text);
std::shared_ptr<const policy::Regex> pattern(std::string_view text);
std::map<int, net::Duration> cache_durations(std::string_view text);
// Keeps the valid ones in `origins`, even if it then throws.
void cors_origins(std::string_view text, std::vector<std::string>& origins);
std::vector<int> retried_statuses(std::string_view text);

struct Url {
  bool secure = false;
  std::string_view authority;
  std::string target;  // starts with `/`
};
Url url(std::string_view text);

// The index of `text` among `words`, in any letter case.
size_t one_of(std::string_view text, std::initializer_list<std::string_view> words);

template <typename T>
T choice(std::string_view text, std::initializer_list<std::string_view> words, std::initializer_list<T> meanings) {
  return meanings.begin()[one_of(text, words)];
}

inline bool on_or_off(std::string_view text) { return one_of(text, {"on", "off"}) == 0; }

}  // namespace fairlead::ingress::values
