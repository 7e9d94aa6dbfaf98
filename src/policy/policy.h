#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/backend.h"
#include "net/tls_context.h"
#include "policy/regex.h"
#include "policy/template.h"

// What a route does beside forwarding, as plain data in no configuration language's terms. Whoever fills these in
// checks that field names are tokens, and that values have no control character.
namespace fairlead::policy {

inline constexpr std::string_view kAcmeChallenges = "/.well-known/acme-challenge";

using FieldList = std::vector<std::pair<std::string, std::string>>;
using BackendPointer = std::shared_ptr<const client::Backend>;

// A WebSocket handshake is sent to ws:// or wss://, and gRPC gets a status instead.
struct Redirect {
  std::string location_for(const Facts& facts) const;

  Template location;
  int status = 302;
  bool adds_target = false;  // as the route has rewritten it
  bool keeps_query = false;
};

struct HttpsRedirect {
  int status = 308;
  uint16_t port = 0;  // zero for none in the URL
};

// For each client address, across the workers. Refusal is `status`, or UNAVAILABLE for gRPC.
struct Limits {
  uint64_t zone = 0;  // routes with the same zone_named() share their counts, which outlive a change of table
  uint32_t per_second = 0;
  uint32_t per_minute = 0;
  uint32_t burst_multiplier = 5;
  uint32_t concurrent = 0;
  std::vector<net::Cidr> exempt{};
  int status = 503;
};

// The client's Authorization does not reach the backend.
struct BasicAuth {
  using Hashes = std::map<std::string, std::string, std::less<>>;  // by user; see problem_with_hash()

  std::string realm;
  std::shared_ptr<const Hashes> hashes;
  std::string tenant{};  // tenants take turns at hashing
};

struct ExternalAuth {
  // Null if the URL's host is a variable, in which case `authority` is expanded and dialled, with this TLS trust if
  // there is one, and never at a loopback or link-local address.
  BackendPointer service;
  std::shared_ptr<const net::TlsTrust> variable_host_trust{};
  Template authority{""};
  Template target{"/"};
  std::string method{};  // empty for GET
  std::optional<Template> request_redirect{};
  std::vector<std::pair<std::string, Template>> extra_request_fields{};
  std::vector<std::string> copied_fields{};  // from its answer to the request; the client's own are always removed
  std::optional<Template> sign_in{};         // a 401 becomes a 302 to this
  std::string sign_in_parameter = "rd";
  bool always_set_cookie = false;
  std::optional<Template> cache_key{};
  std::map<int, net::Duration> cache_durations{};  // by status; zero stands for any
};

// Judged for each request against its own Host, whatever the connection's SNI. Tells the backend in ssl-client-*.
struct ClientCertificate {
  enum class Demand { required, optional, optional_unverified };

  std::shared_ptr<const net::ClientAuthorities> authorities;
  Demand demand = Demand::required;
  int depth = 1;
  std::shared_ptr<const Regex> subject{};  // Use::search; a mismatch is 403
  std::optional<Template> error_page{};    // a 302 in place of the 400
  bool pass_certificate = false;
};

struct Cors {
  std::vector<std::string> origins;  // `*` alone, or origins in which `*.` stands for one label
  std::string methods;
  std::string headers;
  std::string exposed_headers{};
  bool credentials = true;
  std::string max_age{};
  // As the Fetch standard has it, and not as nginx does: `*` stands for any labels, methods or headers, and only an
  // OPTIONS that asks for a method is a preflight, which is answered whatever its origin.
  bool follows_fetch = false;
};

// The cookie names an endpoint, which is used for as long as it is there and answers.
struct Affinity {
  std::string cookie;
  std::string attributes;  // such as `; Path=/; SameSite=Lax`. HttpOnly is added, and Secure over TLS
  std::optional<std::chrono::seconds> expires{};
  bool change_on_failure = false;  // otherwise the cookie stays while its endpoint is listed
  uint64_t key = 0;                // the cookie is encrypted, or its pod's address could be found by trying each
};

// The first of these that decides wins: header, cookie, weight.
struct Canary {
  BackendPointer backend;           // passed over while it has no endpoints
  BackendPointer secure_backend{};  // in its place, for a secure request
  std::string header{};
  std::string header_value{};
  std::shared_ptr<const Regex> header_pattern{};  // Use::search
  std::string cookie{};
  uint32_t weight = 0;
  uint32_t weight_total = 100;
  std::optional<Affinity> affinity{};
  std::optional<Template> hash_by{};
};

// A response or a failure with one of `statuses` is replaced by `backend`'s answer to `GET /`, which is sent `fields`,
// X-Code, X-Format, X-Original-URI and X-Request-ID. Never for gRPC or an upgrade.
struct ErrorPages {
  std::vector<int> statuses;
  BackendPointer backend;
  FieldList fields{};
};

// Never for a field that is_framing().
struct FieldEdit {
  enum class Action : uint8_t { remove, set, add };

  Action action;
  std::string name;
  std::string value{};
};

// Gets a copy of some requests, but of no upgrade. Its answers are dropped.
struct Mirror {
  BackendPointer backend;
  uint32_t numerator = 1;
  uint32_t denominator = 1;
};

struct Substitution {
  Template from;
  Template to;
};

// In the order in which they apply. Routes with the same rules should share one.
struct Policy {
  bool restricts_access() const {
    return !closed.empty() || client_certificate || !denied.empty() || allowed || basic_auth || external_auth;
  }

  // Not empty: the route still matches, and answers `closed_status`. The text goes to the log only.
  std::string closed;
  int closed_status = 503;
  std::optional<HttpsRedirect> https_redirect;
  std::shared_ptr<const ClientCertificate> client_certificate;
  bool spares_plaintext = false;          // from that demand, as an ACME challenge needs
  std::optional<Redirect> root_redirect;  // for the path `/` alone
  std::optional<Redirect> redirect;
  std::shared_ptr<const Cors> cors;  // preflights are answered before authentication
  std::shared_ptr<const Limits> limits;
  std::vector<net::Cidr> denied;
  std::optional<std::vector<net::Cidr>> allowed;
  std::shared_ptr<const BasicAuth> basic_auth;
  std::shared_ptr<const ExternalAuth> external_auth;
  bool satisfy_any = false;  // one of `allowed`, `basic_auth` and `external_auth` is enough; `denied` always holds

  std::optional<Template> rewrite;           // the whole path, and perhaps a query that the request's own then follows
  bool tell_replaced_path = false;           // in X-Replaced-Path
  std::optional<Template> forwarded_prefix;  // X-Forwarded-Prefix
  std::optional<Template> backend_host;
  std::vector<FieldEdit> request_edits;
  std::vector<Mirror> mirrors;
  std::shared_ptr<const Canary> canary;
  std::shared_ptr<const Affinity> affinity;
  std::optional<Template> hash_by;
  BackendPointer secure_backend;  // in place of the route's, for a secure request
  BackendPointer fallback;        // while the route's backend has no endpoints

  // Zero for none. These three never end an upgrade or a gRPC call.
  uint64_t max_body = 0;
  net::Duration read_timeout{};  // the backend's silence, once the request is sent and while the client is reading
  net::Duration send_timeout{};  // the backend's not reading
  // In place of those two: until the response ends, or until the protocol is switched.
  net::Duration deadline{};

  std::shared_ptr<const ErrorPages> error_pages;
  FieldList response_fields;  // replace the backend's; an empty value removes it
  std::vector<std::pair<std::string, Template>> variable_response_fields;  // added
  std::string strict_transport_security;                                   // on secure responses
  std::optional<Substitution> location;                                    // a prefix of Location and of Refresh's URL
  std::optional<Substitution> cookie_domain;                               // the whole of Set-Cookie's Domain
  std::optional<Substitution> cookie_path;                                 // a prefix of Set-Cookie's Path
  std::vector<FieldEdit> response_edits;
  bool access_log = true;
};

}  // namespace fairlead::policy
