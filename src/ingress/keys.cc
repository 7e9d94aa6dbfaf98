#include "ingress/keys.h"

#include "ingress/snippets.h"
#include "ingress/values.h"

namespace fairlead::ingress {
namespace {

using namespace values;  // NOLINT(google-build-using-namespace)
using enum Place;
using enum Role;
using S = Settings;
using V = std::string_view;
using Auth = policy::ExternalAuth;
using Protocol = BackendProtocol;

// Stores what `parse` makes of the value in the member that `members` lead to.
template <auto parse, auto... members>
void set(S& settings, V value) {
  (settings.*....*members) = parse(value);
}

template <auto... members>
constexpr Key::Apply flag = set<boolean, members...>;

void set_auth_url(S& s, V value) {
  const Url parts = url(value);
  s.auth = {.url = std::string(value), .request_fields_map = {}, .rest = {}};
  s.auth.rest.authority = with_variables(parts.authority);
  s.auth.rest.target = with_variables(parts.target);
  s.auth.rest.cache_durations = cache_durations("200 202 401 5m");
}

void set_protocol(S& s, V value) {
  if (net::equals_nocase(value, "FCGI")) throw Unservable("FastCGI is not supported");
  s.protocol = choice(value, {"HTTP", "HTTPS", "GRPC", "GRPCS", "AUTO_HTTP"},
                      {Protocol::http, Protocol::https, Protocol::grpc, Protocol::grpcs, Protocol::as_client});
}

void set_subject(S& s, V value) {
  if (!value.starts_with("CN=")) refuse("it must start with CN=");
  s.client_certificate.subject = pattern(value);
}

void set_same_site(S& s, V value) {
  s.affinity.attributes +=
      choice(value, {"None", "Lax", "Strict"}, {"; SameSite=None", "; SameSite=Lax", "; SameSite=Strict"});
}

void set_canary(S& s, V value) {
  s.is_canary = true;  // so that after a bad value it does not contend with the main Ingress
  s.is_canary = boolean(value);
}

void outer_snippet(S& s, V value) { apply_snippet(value, Snippet::outer, s); }
void location_snippet(S& s, V value) { apply_snippet(value, Snippet::location, s); }
void auth_snippet(S& s, V value) { apply_snippet(value, Snippet::auth_call, s); }

void host_snippet(S& s, V value) {
  s.closes_host = true;
  outer_snippet(s, value);
  s.closes_host = false;
}

void set_burst(S& s, V value) {
  if (const uint32_t multiplier = number_within(value, 0, 1'000'000)) s.limits.burst_multiplier = multiplier;
}

void must_be_off(S&, V value) {
  if (boolean(value)) refuse("there is no web application firewall here");
}

void must_be_empty(S&, V value) {
  if (!value.empty()) refuse("it may hold an access rule, and cannot be applied here");
}

void must_stop_engine(S& s, V value) {
  for (const std::string& line : split(value, "\n")) {
    if (line[0] != '#' && split(net::to_lower(line), " \t") != split("secruleengine off", " ")) must_be_empty(s, line);
  }
}

constexpr bool kTakesEmpty = true;

// clang-format off
constexpr Key kPaths[] = {
  {"use-regex", annotation, vital, flag<&S::use_regex>,
   "Makes every path that the namespace has on the host a PCRE pattern, anchored at the start and in any letter case"},
  {"rewrite-target", annotation, vital, set<location, &S::rewrite_target>,
   "Replaces the whole path, with `$1` to `$9` for its groups, and implies `use-regex`. A URL redirects. A target equal to the path does nothing"},
  {"x-forwarded-prefix", annotation, setting, set<location, &S::forwarded_prefix>,
   "`X-Forwarded-Prefix` on rewritten requests", "rewrite-target"},
  {"server-alias", annotation, setting, [](S& s, V v) { host_names(v, s.aliases); },
   "More names for the namespace's routes on the first host. A name that has rules of its own keeps them, and a regex is left out"},
  {"default-backend", annotation, setting, set<object_name, &S::default_backend>,
   "The Service that answers while the route's has no endpoints, and that serves `custom-http-errors`"},
  {"custom-http-errors", both, setting, set<error_statuses, &S::error_statuses>,
   "Statuses whose responses are replaced by those of `default-backend`, or else of `--default-backend-service`"},
};

constexpr Key kBackends[] = {
  {"backend-protocol", annotation, setting, set_protocol,
   "`HTTP`, `HTTPS`, `GRPC`, `GRPCS` or `AUTO_HTTP`; `FCGI` closes the routes. gRPC calls and upgrades need none"},
  {"upstream-vhost", annotation, setting, set<location, &S::backend_host>, "The `Host` that the backend gets"},
  {"service-upstream", both, setting, flag<&S::service_upstream>, "Dials the cluster IP, if there is one, in place of the pods"},
  {"load-balance", both, setting, [](S& s, V v) { s.prefers_fastest = one_of(v, {"round_robin", "ewma"}) == 1; },
   "`round_robin` (default) or `ewma`"},
  {"upstream-hash-by", annotation, setting, set<with_variables, &S::hash_by>, "Requests with the same value go to the same pod"},
  {"proxy-ssl-secret", annotation, vital, set<object_name, &S::backend_secret>,
   "A Secret whose `ca.crt` verifies the backend, and whose `tls.crt` and `tls.key`, if any, are presented to it"},
  {"proxy-ssl-verify", annotation, vital, set<on_or_off, &S::verifies_backend>, "`on` (default) or `off`", "proxy-ssl-secret"},
  {"proxy-ssl-verify-depth", annotation, vital, set<depth, &S::backend_depth>, "The most intermediate certificates", "proxy-ssl-secret"},
  {"proxy-ssl-name", annotation, vital, set<host_name, &S::backend_name>,
   "The name to verify. Without it, a pod's certificate need only come from the CA", "proxy-ssl-secret"},
  {"proxy-ssl-server-name", annotation, setting, set<on_or_off, &S::sends_backend_name>, "`on` sends that name as SNI", "proxy-ssl-secret"},
  {"proxy-ssl-protocols", annotation, setting, [](S& s, V v) { tls_versions(v, s.backend_tls); },
   "`TLSv1.2`, `TLSv1.3` or both (default)", "proxy-ssl-secret"},
  {"proxy-ssl-ciphers", annotation, setting, set<ciphers, &S::backend_tls, &net::TlsParameters::ciphers>,
   "An OpenSSL cipher list for TLS 1.2", "proxy-ssl-secret"},
};

constexpr Key kTimeAndSize[] = {
  {"proxy-connect-timeout", both, setting, set<seconds, &S::persistence, &client::Persistence::connect_timeout>,
   "Seconds to connect, in place of `--connect-timeout`"},
  {"proxy-read-timeout", both, setting, set<seconds, &S::read_timeout>,
   "Seconds that the backend may be silent. None by default, and never for an upgrade or gRPC"},
  {"proxy-send-timeout", both, setting, set<seconds, &S::send_timeout>,
   "Seconds that the backend may go without reading. None by default, and never for an upgrade or gRPC"},
  {"proxy-body-size", both, setting, set<size, &S::max_body>,
   "A larger request body gets 413; for gRPC it holds for each message. None by default, and never for an upgrade"},
  {"proxy-next-upstream", both, setting,
   [](S& s, V v) { s.persistence.retried_statuses = retried_statuses(v); s.never_retries = v.contains("off"); },
   "`off`, or statuses such as `http_503` that send an idempotent request to another pod, as a failed connect does. `timeout` means that of the connect; `invalid_header` and `non_idempotent` have no effect"},
  {"proxy-next-upstream-tries", both, setting, set<number, &S::persistence, &client::Persistence::most_tries>, "The most tries"},
  {"proxy-next-upstream-timeout", both, setting, set<seconds, &S::persistence, &client::Persistence::retry_within>,
   "Seconds after which no new try begins"},
};

constexpr Key kTlsAndRedirects[] = {
  {"ssl-passthrough", annotation, setting, flag<&S::passthrough>,
   "With `--enable-ssl-passthrough`, the host's TLS connections go to the backend unopened. With authentication, `global-auth-url` included, or limits, it is closed. It is ignored if an Ingress of the namespace and host has a kind of access rule that it lacks"},
  {"ssl-ciphers", both, setting, set<ciphers, &S::ciphers>, "An OpenSSL cipher list for clients with TLS 1.2"},
  {"ssl-protocols", config_map, setting, [](S& s, V v) { tls_versions(v, s.tls); }, "`TLSv1.2`, `TLSv1.3` or both (default)"},
  {"ssl-redirect", both, setting, flag<&S::ssl_redirect>,
   "Redirects plaintext requests to a host that has TLS (default). A WebSocket goes to `wss://`, and gRPC gets a status"},
  {"force-ssl-redirect", both, setting, flag<&S::force_ssl_redirect>, "The same, even if the host has no TLS here"},
  {"use-port-in-redirects", both, setting, flag<&S::port_in_redirects>, "Names the TLS listener's port, or `--public-tls-port`, in that redirect"},
  {"http-redirect-code", config_map, setting, set<redirect_status, &S::https_redirect_status>, "The status of that redirect: 308"},
  {"no-tls-redirect-locations", config_map, setting, set<plain_paths, &S::paths_without_redirect>,
   "Ingress paths that start with one of these are not redirected: `/.well-known/acme-challenge`. Empty for none", "", "", kTakesEmpty},
  {"hsts", config_map, setting, flag<&S::hsts>, "Sends `Strict-Transport-Security` for hosts that have TLS (default)"},
  {"hsts-max-age", config_map, setting, set<number, &S::hsts_max_age>, "Its seconds: 31536000"},
  {"hsts-include-subdomains", config_map, setting, flag<&S::hsts_subdomains>, "Adds `includeSubDomains` (default)"},
  {"hsts-preload", config_map, setting, flag<&S::hsts_preload>, "Adds `preload`"},
  {"app-root", annotation, setting, set<location, &S::app_root>, "Redirects `/` to this path"},
  {"permanent-redirect", annotation, vital, set<location, &S::permanent_redirect>, "Redirects every request to this URL"},
  {"permanent-redirect-code", annotation, setting, set<redirect_status, &S::permanent_status>, "Its status: 301", "permanent-redirect"},
  {"temporal-redirect", annotation, vital, set<location, &S::temporal_redirect>, "Redirects every request to this URL, for now"},
  {"temporal-redirect-code", annotation, setting, set<redirect_status, &S::temporal_status>, "Its status: 302", "temporal-redirect"},
  {"from-to-www-redirect", annotation, setting, flag<&S::www_redirect>, "Redirects the host's other form, with or without `www.`, to it"},
};

constexpr Key kAuthentication[] = {
  {"auth-type", annotation, access, [](S& s, V v) { s.basic_auth = one_of(v, {"basic"}) == 0; },
   "`basic`. The backend does not get `Authorization`. `digest` closes the routes"},
  {"auth-secret", annotation, access, set<object_name, &S::auth_secret>, "The Secret with the users", "auth-type"},
  {"auth-secret-type", annotation, access, [](S& s, V v) { s.auth_secret_is_map = one_of(v, {"auth-file", "auth-map"}) == 1; },
   "`auth-file` (default): htpasswd text in the key `auth`. `auth-map`: a key for each user", "auth-type"},
  {"auth-realm", annotation, setting, set<field_value, &S::realm>, "The realm in the 401", "auth-type"},
  {"auth-url", both_as_global, access, set_auth_url,
   "Asked before each request: 2xx allows, 401 and 403 refuse. An `https://` service is verified against the system's CAs"},
  {"auth-method", both_as_global, vital, set<token, &S::auth, &AuthSettings::rest, &Auth::method>, "The method of that call: GET", "auth-url"},
  {"auth-signin", both_as_global, vital, set<location, &S::auth, &AuthSettings::rest, &Auth::sign_in>,
   "A 401 becomes a redirect to this URL", "auth-url"},
  {"auth-signin-redirect-param", both_as_global, vital, set<token, &S::auth, &AuthSettings::rest, &Auth::sign_in_parameter>,
   "The parameter that carries the way back: `rd`", "auth-url"},
  {"auth-response-headers", both_as_global, vital, set<settable_fields, &S::auth, &AuthSettings::rest, &Auth::copied_fields>,
   "Copied from the answer to the request. The client's own are removed", "auth-url"},
  {"auth-request-redirect", both_as_global, vital, set<location, &S::auth, &AuthSettings::rest, &Auth::request_redirect>,
   "`X-Auth-Request-Redirect` in that call", "auth-url"},
  {"auth-proxy-set-headers", annotation, vital, set<object_name, &S::auth, &AuthSettings::request_fields_map>,
   "A ConfigMap of more headers for that call", "auth-url"},
  {"auth-always-set-cookie", both_as_global, setting, flag<&S::auth, &AuthSettings::rest, &Auth::always_set_cookie>,
   "Passes the answer's `Set-Cookie` on with a refusal too. With a request that is let in, it always passes", "auth-url"},
  {"auth-cache-key", both_as_global, setting, set<with_variables, &S::auth, &AuthSettings::rest, &Auth::cache_key>,
   "Answers are kept for each host and path of the Ingress under this key, unless all of its variables are empty", "auth-url"},
  {"auth-cache-duration", both_as_global, vital, set<cache_durations, &S::auth, &AuthSettings::rest, &Auth::cache_durations>,
   "Which are kept, and how long: `200 202 401 5m`. An answer's `Cache-Control` can shorten that", "auth-url"},
  {"enable-global-auth", annotation, setting, flag<&S::uses_global_auth>, "`false` exempts the Ingress from `global-auth-url`"},
  {"no-auth-locations", config_map, setting, set<plain_paths, &S::paths_without_auth>,
   "Ingress paths that start with one of these need no password or auth call: `/.well-known/acme-challenge`. Empty for none", "", "", kTakesEmpty},
  {"satisfy", annotation, vital, [](S& s, V v) { s.satisfy_any = one_of(v, {"all", "any"}) == 1; },
   "`all` (default), or `any` of the allow list, the password and the auth call"},
  {"auth-tls-secret", annotation, access, [](S& s, V v) { s.client_secret = v; },
   "A Secret whose `ca.crt`, and `ca.crl` if any, judge client certificates for the whole host. If it is unusable: 403"},
  {"auth-tls-verify-client", annotation, vital,
   [](S& s, V v) { s.client_demand = static_cast<ClientDemand>(one_of(v, {"on", "off", "optional", "optional_no_ca"})); },
   "`on` (default), `off`, `optional` or `optional_no_ca`", "auth-tls-secret"},
  {"auth-tls-verify-depth", annotation, vital, set<depth, &S::client_certificate, &policy::ClientCertificate::depth>,
   "The most intermediate certificates: 1", "auth-tls-secret"},
  {"auth-tls-match-cn", annotation, vital, set_subject, "A pattern, starting `CN=`, that the subject must have", "auth-tls-secret"},
  {"auth-tls-error-page", annotation, setting, set<location, &S::client_certificate, &policy::ClientCertificate::error_page>,
   "A redirect in place of the 400", "auth-tls-secret"},
  {"auth-tls-pass-certificate-to-upstream", annotation, setting, flag<&S::client_certificate, &policy::ClientCertificate::pass_certificate>,
   "Adds `ssl-client-cert` to the other `ssl-client-*` headers", "auth-tls-secret"},
};

constexpr Key kAddresses[] = {
  {"allowlist-source-range whitelist-source-range", both, access, set<ranges, &S::allowed>,
   "Other addresses get 403. The annotation replaces the ConfigMap's list, and cannot be empty", "", "", kTakesEmpty},
  {"denylist-source-range", both, access, set<ranges, &S::denied>, "These addresses get 403. The annotation replaces the ConfigMap's list"},
  {"block-cidrs", config_map, access, set<ranges, &S::blocked>, "These addresses get 403, whatever an Ingress says"},
  {"limit-rps", annotation, vital, set<number, &S::limits, &policy::Limits::per_second>, "Requests a second, for each address and replica"},
  {"limit-rpm", annotation, vital, set<number, &S::limits, &policy::Limits::per_minute>, "Requests a minute, for each address and replica"},
  {"limit-connections", annotation, vital, set<number, &S::limits, &policy::Limits::concurrent>, "Requests at once, for each address and replica"},
  {"limit-burst-multiplier", annotation, vital, set_burst,
   "The burst is the limit times this: 5"},
  {"limit-allowlist limit-whitelist", annotation, vital, set<ranges, &S::limits, &policy::Limits::exempt>, "Addresses with no limits"},
  {"limit-req-status-code limit-conn-status-code", config_map, setting, set<error_status, &S::limits, &policy::Limits::status>,
   "The status over any limit: 503"},
  {"use-forwarded-headers", config_map, vital, flag<&S::trusts_forwarded>,
   "Believes the client's address, scheme, host and port in the headers of peers in `proxy-real-ip-cidr`"},
  {"enable-real-ip", config_map, vital, flag<&S::trusts_address>,
   "Believes the address alone. With either key, these rules hold for `--trusted-proxy` too"},
  {"compute-full-forwarded-for", config_map, setting, flag<&S::full_forwarded_for>,
   "`X-Forwarded-For` is a trusted proxy's chain with that proxy appended, in place of the client alone"},
  {"use-proxy-protocol", config_map, vital, flag<&S::expects_proxy_header>, "Peers in `proxy-real-ip-cidr` start with a PROXY header, and no HTTP header can change the address in it"},
  {"proxy-real-ip-cidr", config_map, vital, set<ranges, &S::proxies>, "The proxies in front. As in ingress-nginx, the default is every address"},
  {"forwarded-for-header", config_map, vital, set<settable_field, &S::address_field>, "The header with the client's address: `X-Forwarded-For`"},
};

constexpr Key kResponses[] = {
  {"enable-cors", annotation, setting, flag<&S::enable_cors>, "Answers preflights, ahead of authentication, and adds the CORS headers"},
  {"cors-allow-origin", annotation, setting, [](S& s, V v) { cors_origins(v, s.cors.origins); },
   "`*` (default), or origins in which `*.` stands for one label", "enable-cors"},
  {"cors-allow-methods", annotation, setting, set<field_list, &S::cors, &policy::Cors::methods>, "The methods; by default as in ingress-nginx", "enable-cors"},
  {"cors-allow-headers", annotation, setting, set<field_list, &S::cors, &policy::Cors::headers>, "The request headers; by default as in ingress-nginx", "enable-cors"},
  {"cors-expose-headers", annotation, setting, set<field_list, &S::cors, &policy::Cors::exposed_headers>, "The response headers that scripts may read", "enable-cors"},
  {"cors-allow-credentials", annotation, vital, flag<&S::cors, &policy::Cors::credentials>, "`true` (default) or `false`", "enable-cors"},
  {"cors-max-age", annotation, setting, [](S& s, V v) { s.cors.max_age = std::to_string(number(v)); }, "Seconds that a preflight holds: 1728000", "enable-cors"},
  {"custom-headers", annotation, vital, set<object_name, &S::response_fields_map>, "A ConfigMap of response headers"},
  {"add-headers", config_map, setting, set<object_name, &S::global_fields_map>, "A ConfigMap, as `namespace/name`, of headers for all responses, with variables"},
  {"hide-headers", config_map, setting,
   [](S& s, V v) { for (const auto& name : settable_fields(v)) s.response_fields.emplace_back(name, ""); }, "Removed from all responses"},
  {"proxy-redirect-from", both, setting,
   [](S& s, V v) { if (v.starts_with('~')) refuse("a regex is not supported"); s.location_from = v == "off" || v == "default" ? std::nullopt : std::optional(with_variables(v)); },
   "A prefix of `Location` and `Refresh` to replace"},
  {"proxy-redirect-to", both, setting, set<location, &S::location_to>, "What replaces it"},
  {"proxy-cookie-domain", both, setting, set<substitution, &S::cookie_domain_change>, "`FROM TO`, for the domain in `Set-Cookie`"},
  {"proxy-cookie-path", both, setting, set<substitution, &S::cookie_path_change>, "`FROM TO`, for the path in `Set-Cookie`"},
  {"enable-access-log", annotation, setting, flag<&S::access_log>, "`false` leaves the routes out of the access log"},
  {"disable-access-log", config_map, setting, [](S& s, V v) { s.access_log = !boolean(v); }, "Leaves all Ingresses out of the access log"},
};

constexpr Key kAffinityAndCanaries[] = {
  {"affinity", annotation, setting, [](S& s, V v) { s.sticky = one_of(v, {"cookie"}) == 0; },
   "`cookie` keeps a client on one pod. The cookie is encrypted with the Service's `uid`; in a file, write a random one"},
  {"affinity-mode", annotation, setting, [](S&, V v) { one_of(v, {"balanced", "persistent"}); },
   "`balanced` or `persistent`. In both, a client stays for as long as its pod does", "affinity"},
  {"session-cookie-name", annotation, setting, set<token, &S::affinity, &policy::Affinity::cookie>, "The cookie's name: `INGRESSCOOKIE`", "affinity"},
  {"session-cookie-path", annotation, setting, set<cookie_attribute, &S::cookie_path>, "Its path: the Ingress's, or `/` for a pattern", "affinity"},
  {"session-cookie-domain", annotation, setting, [](S& s, V v) { s.affinity.attributes += "; Domain=" + cookie_attribute(v); }, "Its domain", "affinity"},
  {"session-cookie-samesite", annotation, setting, set_same_site, "`None`, `Lax` or `Strict`", "affinity"},
  {"session-cookie-secure", annotation, setting, [](S& s, V v) { if (boolean(v)) s.affinity.attributes += "; Secure"; },
   "Marks it `Secure` even without TLS", "affinity"},
  {"session-cookie-max-age", annotation, setting, [](S& s, V v) { s.affinity.attributes += "; Max-Age=" + std::to_string(number(v)); },
   "Its seconds, as `Max-Age`", "affinity"},
  {"session-cookie-expires", annotation, setting, [](S& s, V v) { s.affinity.expires = std::chrono::seconds(number(v)); },
   "Its seconds, as `Expires`", "affinity"},
  {"session-cookie-change-on-failure", annotation, setting, flag<&S::affinity, &policy::Affinity::change_on_failure>,
   "Moves the client for good when its pod fails", "affinity"},
  {"canary", annotation, vital, set_canary,
   "Takes a share of the same host and path from another Ingress of the namespace, whose rules apply. It gets none if it has a kind of access rule that the other lacks"},
  {"canary-by-header", annotation, setting, set<token, &S::canary, &policy::Canary::header>, "A header that decides with `always` or `never`", "canary"},
  {"canary-by-header-value", annotation, vital, set<field_value, &S::canary, &policy::Canary::header_value>, "The value that chooses the canary", "canary"},
  {"canary-by-header-pattern", annotation, vital, set<pattern, &S::canary, &policy::Canary::header_pattern>, "A pattern in place of that value", "canary"},
  {"canary-by-cookie", annotation, setting, set<token, &S::canary, &policy::Canary::cookie>, "A cookie that decides next, with `always` or `never`", "canary"},
  {"canary-weight", annotation, setting, set<number, &S::canary, &policy::Canary::weight>, "The canary's share of the rest", "canary"},
  {"canary-weight-total", annotation, vital, [](S& s, V v) { s.canary.weight_total = number_within(v, 1, 1'000'000'000); },
   "What that share is out of: 100", "canary"},
};

constexpr Key kTraefik[] = {
  {"protocol", traefik, vital,
   [](S& s, V v) { s.protocol = choice(v, {"http", "https", "h2c"}, {Protocol::http, Protocol::negotiated_tls, Protocol::grpc}); },
   "`http`, `https` or `h2c`. By default `https` for port 443, or a port whose name starts with `https`", "", "backend-protocol"},
  {"secure-backends", traefik, setting,
   [](S& s, V v) { if (boolean(v) && s.protocol == Protocol::unstated) s.protocol = Protocol::negotiated_tls; }, "`true` means `protocol: https`", "", "backend-protocol"},
  {"rule-type traefik.frontend.rule.type", traefik, vital,
   [](S& s, V v) {
     s.rule_type = choice(v, {"PathPrefix", "Path", "PathPrefixStrip", "PathStrip"},
                          {RuleType::prefix, RuleType::exact, RuleType::strip_prefix, RuleType::strip_exact});
   },
   "`PathPrefix`, `Path`, or `PathPrefixStrip` and `PathStrip`, which move the path to `X-Forwarded-Prefix`", "", "rewrite-target"},
  {"rewrite-target", traefik, vital, [](S& s, V v) { s.prefix_replacement = plain_path(v); },
   "Replaces only the matched prefix. The old path goes in `X-Replaced-Path`", "", "rewrite-target"},
  {"whitelist-source-range traefik.frontend.whiteList.sourceRange", traefik, access,
   [](S& s, V v) { s.allowed = ranges(v); }, "Other addresses get 403", "", "allowlist-source-range whitelist-source-range", kTakesEmpty},
  {"ssl-redirect", traefik, setting, [](S& s, V v) { s.force_ssl_redirect |= boolean(v); }, "Redirects plaintext requests to TLS", "", "ssl-redirect force-ssl-redirect"},
  {"auth-type auth-url auth-tls-secret allowed-hosts rate-limit max-conn-amount router.middlewares "
   "router.tls.options traefik.frontend.auth.basic", traefik, opaque, must_be_empty,
   "Write access rules with ingress-nginx's annotations"},
  {"frontend-entry-points router.entrypoints traefik.frontend.entryPoints", traefik, unsupported, nullptr,
   "Every route is served on every listener"},
};

constexpr Key kNotApplied[] = {
  {"configuration-snippet", annotation, opaque, location_snippet,
   "Accepted if each directive asks for a default here, or for more time or room. `client_max_body_size` is applied"},
  {"server-snippet", both, opaque, host_snippet, "The same. The annotation closes all that the namespace has on the host"},
  {"stream-snippet", both, opaque, outer_snippet, "The same"},
  {"main-snippet http-snippet location-snippet", config_map, opaque, outer_snippet, "The same, for all routes"},
  {"auth-snippet", both_as_global, opaque, auth_snippet, "The same, for the auth call, to which `proxy_set_header` is applied", "auth-url"},
  {"enable-modsecurity enable-owasp-core-rules enable-owasp-modsecurity-crs", both, opaque, must_be_off, "Accepted if `false`"},
  {"modsecurity-snippet", both, opaque, must_stop_engine, "Accepted if it is `SecRuleEngine Off`"},
  {"block-user-agents block-referers plugins", config_map, opaque, must_be_empty, "Accepted if empty"},
  {"proxy-buffering proxy-request-buffering proxy-buffer-size proxy-buffers-number proxy-busy-buffers-size "
   "proxy-max-temp-file-size client-body-buffer-size", both, needless, nullptr, "Nothing is buffered"},
  {"proxy-http-version connection-proxy-header", both, needless, nullptr, "The request picks the backend's protocol"},
  {"preserve-trailing-slash", annotation, needless, nullptr, "Redirects keep the exact path"},
  {"auth-keepalive auth-keepalive-requests auth-keepalive-timeout auth-keepalive-share-vars", annotation, needless, nullptr,
   "Connections to an auth service are reused"},
  {"ssl-prefer-server-ciphers", annotation, needless, nullptr, "The server's order of ciphers is preferred"},
  {"enable-underscores-in-headers ignore-invalid-headers large-client-header-buffers client-header-buffer-size", config_map, needless, nullptr,
   "Underscores pass, and a head may be 64 KiB"},
  {"generate-request-id", config_map, needless, nullptr, "Each request has an id"},
  {"allow-snippet-annotations annotations-risk-level strict-validate-path-type global-allowed-response-headers server-tokens use-http2 "
   "worker-processes worker-shutdown-timeout max-worker-connections keep-alive keep-alive-requests upstream-keepalive-connections "
   "upstream-keepalive-requests upstream-keepalive-timeout server-name-hash-bucket-size server-name-hash-max-size", config_map, needless, nullptr,
   "It tunes nginx itself"},
  {"worker-cpu-affinity max-worker-open-files enable-multi-accept reuse-port map-hash-bucket-size proxy-headers-hash-bucket-size "
   "proxy-headers-hash-max-size variables-hash-bucket-size variables-hash-max-size lua-shared-dicts upstream-keepalive-time "
   "http2-max-field-size http2-max-header-size http2-max-requests http2-max-concurrent-streams grpc-buffer-size-kb ssl-buffer-size "
   "ssl-session-cache ssl-session-cache-size ssl-session-timeout enable-serial-reloads", config_map, needless, nullptr, "It sizes nginx itself"},
  {"client-header-timeout client-body-timeout proxy-protocol-header-timeout proxy-stream-timeout", config_map, unsupported, nullptr,
   "Clients and TCP services have the gateway's own time-outs"},
  {"proxy-set-headers proxy-add-original-uri-header", config_map, unsupported, nullptr, "No more headers are added for backends"},
  {"ssl-reject-handshake", config_map, unsupported, nullptr, "An unknown name gets the default certificate"},
  {"ssl-ecdh-curve ssl-dh-param ssl-early-data ssl-session-tickets ssl-session-ticket-key enable-ocsp", config_map, unsupported, nullptr,
   "Only the versions and ciphers of TLS can be chosen"},
  {"use-gzip gzip-level gzip-types gzip-min-length gzip-disable enable-brotli brotli-level brotli-types brotli-min-length", config_map,
   unsupported, nullptr, "Responses are not compressed"},
  {"log-format-upstream log-format-stream log-format-escape-json log-format-escape-none access-log-path access-log-params "
   "http-access-log-path stream-access-log-path error-log-path error-log-level skip-access-log-urls disable-http-access-log "
   "disable-stream-access-log enable-access-log-for-default-backend enable-auth-access-log enable-syslog syslog-host syslog-port",
   config_map, unsupported, nullptr, "The log has one form and one place"},
  {"otlp-collector-host otlp-collector-port otel-service-name otel-sampler otel-sampler-ratio otel-sampler-parent-based "
   "otel-max-queuesize otel-schedule-delay-millis otel-max-export-batch-size", config_map, unsupported, nullptr, "There is no tracing"},
  {"use-geoip use-geoip2 bind-address disable-ipv6 disable-ipv6-dns allow-backend-server-header retry-non-idempotent "
   "annotation-value-word-blocklist", config_map, unsupported, nullptr, "It has no counterpart here"},
  {"allow-cross-namespace-resources", config_map, unsupported, nullptr, "An Ingress can use only its own namespace's objects"},
  {"mirror-target mirror-host mirror-request-body", annotation, unsupported, nullptr, "Requests are not mirrored"},
  {"fastcgi-index fastcgi-params-configmap", annotation, unsupported, nullptr, "There is no FastCGI"},
  {"enable-opentelemetry opentelemetry-operation-name opentelemetry-trust-incoming-span", both, unsupported, nullptr,
   "No spans are made; trace headers pass"},
  {"limit-rate limit-rate-after", both, unsupported, nullptr, "Responses are not slowed"},
  {"upstream-hash-by-subset upstream-hash-by-subset-size", annotation, unsupported, nullptr, "A hash chooses one pod"},
  {"affinity-canary-behavior session-cookie-conditional-samesite-none disable-proxy-intercept-errors relative-redirects "
   "http2-push-preload enable-rewrite-log modsecurity-transaction-id", annotation, unsupported, nullptr, "It has no counterpart here"},
};

constexpr Section kSections[] = {
  {"Paths and hosts", kPaths},
  {"Backends", kBackends},
  {"Time-outs, sizes and retries", kTimeAndSize},
  {"TLS and redirects", kTlsAndRedirects},
  {"Authentication", kAuthentication},
  {"Addresses and limits", kAddresses},
  {"CORS and responses", kResponses},
  {"Affinity and canaries", kAffinityAndCanaries},
  {"Traefik v1", kTraefik},
  {"Not applied", kNotApplied},
};
// clang-format on

}  // namespace

std::span<const Section> key_table() { return kSections; }

}  // namespace fairlead::ingress
