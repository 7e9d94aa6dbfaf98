#pragma once

#include "doctor/finding.h"

// All that the doctor can name. A summary says only what follows from the evidence.
namespace fairlead::doctor::cause {

inline constexpr Cause kNoAddress{
    .id = "no-address",
    .summary = "the name does not resolve",
    .breaks = "every client",
    .fix = "add the DNS record; until then, give the proxy's address with --resolve",
};

inline constexpr Cause kNoConnection{
    .id = "no-connection",
    .summary = "the port takes no connection",
    .breaks = "every client",
    .fix = "check the port, that the proxy runs, and the Service, load balancer and firewall before it",
};

inline constexpr Cause kNoTls{
    .id = "no-tls",
    .summary = "the TLS handshake fails, even with any certificate accepted",
    .breaks = "every client",
    .fix = "use http:// if the port is a plain one; or else give the proxy a certificate for this name, and TLS 1.2",
};

inline constexpr Cause kProxyCertificate{
    .id = "proxy-certificate",
    .summary = "the certificate is not valid here for this name",
    .breaks = "every client that verifies it; Ray says only \"connection timeout\"",
    .fix = "serve a current certificate for this name, with its intermediates; for a private CA, pass --ca",
    .ingress_nginx = "name this host and a valid Secret in the Ingress's spec.tls; for a private CA, pass --ca",
};

inline constexpr Cause kNoHttp2{
    .id = "no-http2",
    .summary = "HTTP/2 is not offered over TLS",
    .breaks = "gRPC, and so Ray Client",
    .fix = "offer h2 by ALPN, also on any load balancer that ends TLS",
    .nginx = "`http2 on;` in the server block",
    .ingress_nginx = "`use-http2: \"true\"` in the ConfigMap",
    .traefik = "put `h2` in the TLS option's alpnProtocols",
    .haproxy = "`alpn h2,http/1.1` on the bind line",
    .caddy = "`protocols h1 h2` in the global servers block",
    .envoy = "`alpn_protocols: [h2, http/1.1]` in the listener's common_tls_context",
};

inline constexpr Cause kNoAnswer{
    .id = "no-answer",
    .summary = "the request got no complete answer",
    .breaks = "every request of this kind",
    .fix = "the proxy's log says where it stopped; on a slow link, raise --timeout",
};

inline constexpr Cause kUnexpectedAnswer{
    .id = "unexpected-answer",
    .summary = "the answer is not the one that this backend gives",
    .breaks = "every request of this kind",
    .fix = "check that the route for this host and path leads to the backend, and see the proxy's log",
};

inline constexpr Cause kNotEcho{
    .id = "not-echo",
    .summary = "the answer is not from `fairlead echo`",
    .breaks = "these checks, which need to see both ends",
    .fix = "route this URL to `fairlead echo`; for a real backend, pass --as kubectl, ray, ssh or websocket",
};

inline constexpr Cause kCredentials{
    .id = "credentials",
    .summary = "access is refused",
    .breaks = "these checks, and clients with the same credentials",
    .fix = "pass a token that has access with --token-file",
};

inline constexpr Cause kRateLimited{
    .id = "rate-limited",
    .summary = "too many requests came at once, so this one shows nothing else",
    .breaks = "these checks, and clients that send bursts, as kubectl does",
    .fix = "allow a burst of 30 requests from this address, and try again",
};

inline constexpr Cause kBackendCertificate{
    .id = "backend-certificate",
    .summary = "the proxy's TLS to the backend seems to fail, most often for an untrusted backend certificate",
    .breaks = "every request; an API server's certificate is signed by the cluster's own CA",
    .fix = "give the proxy the backend's CA, and a name that is in the backend's certificate",
    .traefik =
        "a serversTransport for the service, with the backend's CA in `rootCAs` and a name from its "
        "certificate in serverName",
    .envoy = "the backend's CA as `trusted_ca` in the cluster's UpstreamTlsContext",
    .fairlead = "`--backend-ca FILE`, or the annotation proxy-ssl-secret",
};

inline constexpr Cause kBackendUnreachable{
    .id = "backend-unreachable",
    .summary = "the backend is down, or an untrusted backend certificate stops the proxy; both look like this",
    .breaks = "every request",
    .fix = "the proxy's log says which; for a certificate, give the proxy the backend's CA",
    .nginx = "the error log says which; for a certificate, `proxy_ssl_trusted_certificate` and proxy_ssl_name",
    .ingress_nginx =
        "the controller's log says which; for TLS, the annotations `backend-protocol: HTTPS`, "
        "`proxy-ssl-secret` and proxy-ssl-name",
    .traefik = "the log at level DEBUG says which; for a certificate, `rootCAs` in a serversTransport",
    .haproxy = "the log says which; for a certificate, `ca-file` on the server line",
    .caddy = "the log says which; for a certificate, `tls_trust_pool file` in the proxy's transport",
    .envoy = "%UPSTREAM_TRANSPORT_FAILURE_REASON% in the access log says which; for a certificate, `trusted_ca`",
};

inline constexpr Cause kBackendDown{
    .id = "backend-down",
    .summary = "the proxy cannot reach the backend",
    .breaks = "every request",
    .fix = "check that the backend is ready, and the address and port that the proxy has for it",
};

inline constexpr Cause kWebSocketRedirect{
    .id = "websocket-redirect",
    .summary = "the handshake is redirected to a URL that a WebSocket client cannot follow",
    .breaks = "SkyPilot's ssh, and other clients that follow only ws:// and wss://, and never down from wss://",
    .fix = "give the client the final URL; or serve upgrades here, or redirect them to wss://",
    .nginx = "before the redirect: `if ($http_upgrade) { return 308 wss://$host$request_uri; }`",
    .ingress_nginx = "give the client the https:// URL, or set the annotation `ssl-redirect: \"false\"`",
    .traefik =
        "give the client the https:// URL, or add a router for Header(`Upgrade`, `websocket`) that has no "
        "redirect",
    .haproxy =
        "before the redirect: `http-request redirect prefix wss://%[hdr(host)] code 308 if "
        "{ hdr(upgrade) -i websocket }`",
    .caddy = "in the http:// site: `@ws header Upgrade websocket` and `redir @ws wss://{host}{uri} 308`",
    .envoy = "a route that matches the upgrade header, ahead of the one with https_redirect",
};

inline constexpr Cause kRedirected{
    .id = "redirected",
    .summary = "the request is redirected, and this client does not follow",
    .breaks = "gRPC and Ray Client, and kubectl's streams",
    .fix = "give the client the final URL, or exempt this route from the redirect",
};

inline constexpr Cause kUpgradeDropped{
    .id = "upgrade-dropped",
    .summary = "the proxy drops Upgrade, or Connection: Upgrade",
    .breaks = "kubectl exec, attach, cp and port-forward (\"Upgrade request required\"); WebSockets and SSH over them",
    .fix = "forward Upgrade and Connection over HTTP/1.1, whatever protocol they name",
    .nginx =
        "`proxy_http_version 1.1;` `proxy_set_header Upgrade $http_upgrade;` "
        "`proxy_set_header Connection upgrade;`",
    .ingress_nginx =
        "it forwards upgrades by default: remove the annotations connection-proxy-header and "
        "proxy-http-version, and check that a load balancer before it works on TCP",
    .traefik = "it forwards upgrades by default: look for a headers middleware that clears them, or a proxy before it",
    .haproxy = "it forwards upgrades by default: remove any del-header or set-header of Upgrade and Connection",
    .caddy = "it forwards upgrades by default: remove any header_up of Upgrade and Connection",
    .envoy = "`upgrade_configs: [{upgrade_type: websocket}, {upgrade_type: spdy/3.1}]` in the connection manager",
};

inline constexpr Cause kUpgradeAnswered200{
    .id = "upgrade-answered-200",
    .summary =
        "the upgrade is answered like an ordinary request: by another route, a cache or a login page, or by a "
        "backend that never saw Upgrade",
    .breaks = "WebSockets and kubectl's streams, which need a 101",
    .fix = "send upgrades for this path to the backend, with Upgrade and Connection, past any page or cache",
    .nginx =
        "see which location matches (return, try_files, proxy_cache); it needs `proxy_pass` and "
        "`proxy_set_header Upgrade $http_upgrade;` `proxy_set_header Connection upgrade;`",
};

inline constexpr Cause kUpgradeToHttp2{
    .id = "upgrade-to-http2",
    .summary = "the proxy seems to send the upgrade to the backend over HTTP/2, which cannot carry it",
    .breaks =
        "kubectl exec and port-forward over SPDY (before 1.30, or as a fallback), and WebSockets if they fail too",
    .fix = "use HTTP/1.1 to the backend for every request that has Upgrade",
    .nginx = "send upgrades to a location with proxy_pass and `proxy_http_version 1.1;`, not grpc_pass",
    .ingress_nginx = "`backend-protocol: HTTPS` or HTTP on this path, not GRPC",
    .traefik = "`disableHTTP2: true` in the service's serversTransport, and no h2c:// scheme",
    .haproxy = "`alpn http/1.1` on the server line, and no proto h2",
    .caddy = "`versions 1.1` in the transport of a reverse_proxy that matches `header Upgrade *`",
    .envoy = "route upgrades to a cluster whose explicit_http_config has `http_protocol_options`",
};

inline constexpr Cause kUpgradeRefused{
    .id = "upgrade-refused",
    .summary = "the upgrade is refused; a wrong path and a lost Upgrade can both look like this",
    .breaks = "streams of this protocol: WebSockets, or kubectl exec and port-forward",
    .fix = "check the path, and that the proxy forwards this protocol's Upgrade and Connection",
    .nginx = kUpgradeDropped.nginx,
    .envoy = kUpgradeDropped.envoy,
};

inline constexpr Cause kTunnelBroken{
    .id = "tunnel-broken",
    .summary = "the upgrade is accepted, but the stream does not work",
    .breaks = "WebSockets and kubectl's streams, which hang or end at once",
    .fix = "after a 101, relay bytes both ways unchanged; look for a firewall or a proxy that inspects them",
};

inline constexpr Cause kTunnelRefused{
    .id = "tunnel-refused",
    .summary = "the request reaches Fairlead's tunnel, which refuses it",
    .breaks = "SSH and other tunnels that are asked for in this way",
    .fix = "see what its answer says; the proxy must pass Sec-WebSocket-* and the token, and add no Origin",
};

inline constexpr Cause kTunnelPathLost{
    .id = "tunnel-path-lost",
    .summary = "the gateway is reached, but not its answers under /.fairlead/",
    .breaks = "Fairlead's own client: login, ssh and connect",
    .fix = "send /.fairlead/ to the gateway too; look for a rule that denies paths with a leading dot",
};

inline constexpr Cause kH2cRefused{
    .id = "h2c-refused",
    .summary = "this port does not take HTTP/2 without TLS",
    .breaks = "plaintext gRPC; ray.init(\"ray://...\") says only \"connection timeout\"",
    .fix = "accept HTTP/2 with prior knowledge on this port, or give the client TLS",
    .nginx = "`http2 on;` in the server block (nginx 1.25.1 or later)",
    .ingress_nginx = "its plain port has no HTTP/2: give the client TLS, or expose the port with tcp-services",
    .haproxy = "remove `option disable-h2-upgrade`, or add `proto h2` to a bind line of its own",
    .caddy = "`protocols h1 h2 h2c` in the global servers block",
    .envoy = "`codec_type: AUTO` in the connection manager",
};

inline constexpr Cause kGrpcAsHttp1{
    .id = "grpc-as-http1",
    .summary = "the proxy sends gRPC on as HTTP/1.x",
    .breaks = "every gRPC server, and so Ray Client: they speak only HTTP/2",
    .fix = "use HTTP/2 to the backend for content-type application/grpc",
    .nginx = "`grpc_pass` in place of proxy_pass for this location",
    .ingress_nginx = "the annotation `backend-protocol: GRPC`",
    .traefik = "`h2c://` in the server's URL, or the Service annotation service.serversscheme: h2c",
    .haproxy = "`proto h2` on the server line",
    .caddy = "`h2c://` before the backend's address",
    .envoy = "`http2_protocol_options` in the cluster's explicit_http_config",
};

inline constexpr Cause kGrpcBadGateway = [] {
  Cause cause = kGrpcAsHttp1;
  cause.id = "grpc-bad-gateway";
  cause.summary = "the proxy sends gRPC on as HTTP/1.x, or the backend is down or not trusted; all look like this";
  return cause;
}();

inline constexpr Cause kGrpcStalls = [] {
  Cause cause = kGrpcAsHttp1;
  cause.id = "grpc-stalls";
  cause.summary = "messages do not flow both ways while the call is open";
  cause.breaks = "streaming gRPC, such as Ray's Datapath";
  cause.fix = "use HTTP/2 to the backend, and buffer neither direction";
  return cause;
}();

inline constexpr Cause kTrailersDropped = [] {
  Cause cause = kGrpcAsHttp1;
  cause.id = "trailers-dropped";
  cause.summary = "the response's trailers are lost";
  cause.breaks = "every gRPC call, whose status is in the trailers";
  return cause;
}();

inline constexpr Cause kUnderscoresDropped{
    .id = "underscores-dropped",
    .summary = "the proxy drops headers that have an underscore in their name",
    .breaks = "Ray Client, whose client_id is on every call",
    .fix = "allow underscores in header names",
    .nginx = "`underscores_in_headers on;` in the http block",
    .ingress_nginx = "`enable-underscores-in-headers: \"true\"` in the ConfigMap",
    .haproxy = "`option http-restrict-req-hdr-names preserve`",
    .envoy = "`headers_with_underscores_action: ALLOW` in common_http_protocol_options",
};

inline constexpr Cause kRepeatsChanged{
    .id = "repeats-changed",
    .summary = "repeated headers are joined, reordered or dropped",
    .breaks = "kubectl --as-group, whose Impersonate-Group is one line for each group",
    .fix = "remove the rule that sets this header anew, so that each line is forwarded",
};

inline constexpr Cause kPrefixKept{
    .id = "prefix-not-stripped",
    .summary = "the prefix is not stripped",
    .breaks = "backends that serve from /, such as the API server; if yours wants the prefix, see --backend-path",
    .fix = "strip the prefix, once",
    .nginx = "end both the location and the URL of proxy_pass with a slash",
    .ingress_nginx = "the path `/PREFIX(/|$)(.*)` with the annotation `rewrite-target: /$2`",
    .traefik = "a `stripPrefix` middleware on the router",
    .haproxy = "`http-request replace-path ^/PREFIX/(.*) /\\1`",
    .caddy = "`handle_path` in place of handle",
    .envoy = "`prefix_rewrite: /` on a route that matches /PREFIX/",
    .fairlead = "`--to /PREFIX=URL`, or the annotation rewrite-target",
};

inline constexpr Cause kPrefixTwice{
    .id = "prefix-stripped-twice",
    .summary = "the prefix is stripped twice",
    .breaks = "paths that begin like the prefix: under /api, kubectl's /api/v1 becomes /v1",
    .fix = "strip it in one place: look for two rules, or two proxies in a row",
    .nginx = "keep either the rewrite or the path in proxy_pass, and see whether a second proxy strips it too",
    .ingress_nginx = "keep rewrite-target, and remove any rewrite in a snippet or in a second proxy",
    .traefik = "keep one `stripPrefix` among the middlewares of the entry point and the router",
    .haproxy = "keep one `replace-path` among the frontend and the backend",
    .caddy = "`handle_path` strips it already: remove uri strip_prefix",
    .envoy = "keep one prefix_rewrite or regex_rewrite among the gateway and the sidecar",
};

inline constexpr Cause kPathChanged{
    .id = "path-changed",
    .summary = "the path or the query is rewritten to something else",
    .breaks = "gRPC's method names, and the command and options of kubectl exec",
    .fix = "keep the rest of the path and the query in the rewrite; if the new path is meant, see --backend-path",
    .nginx = "a proxy_pass with variables sends only what it names: end it with $is_args$args",
    .ingress_nginx = "`rewrite-target: /` replaces the whole path: remove it, or capture the rest as /$2",
};

inline constexpr Cause kResponseBuffered{
    .id = "response-buffered",
    .summary = "the proxy buffers responses",
    .breaks = "watches, kubectl logs -f and rollout status, server-sent events",
    .fix = "turn off response buffering and compression on this route",
    .nginx = "`proxy_buffering off;`",
    .ingress_nginx = "the annotation `proxy-buffering: \"off\"`",
    .traefik = "take the buffering middleware off the router",
    .haproxy = "remove http-response wait-for-body and compression, and add `option http-no-delay`",
    .caddy = "`flush_interval -1` in reverse_proxy, and no response_buffers",
    .envoy = "take the filters that hold a whole body (Lua's body(), ext_proc in BUFFERED mode) off the route",
};

inline constexpr Cause kUploadBuffered{
    .id = "upload-buffered",
    .summary = "the proxy holds an upload until it is complete",
    .breaks = "streamed uploads; large ones wait in the proxy's memory or on its disk",
    .fix = "turn off request buffering on this route",
    .nginx = "`proxy_request_buffering off;` `proxy_http_version 1.1;`",
    .ingress_nginx = "the annotation `proxy-request-buffering: \"off\"`",
    .traefik = "take the buffering middleware off the router",
    .haproxy = "`no option http-buffer-request`",
    .caddy = "remove request_buffers from reverse_proxy",
    .envoy = "take envoy.filters.http.buffer off the route",
};

inline constexpr Cause kBodyCap{
    .id = "body-cap",
    .summary = "the proxy limits the size of a request's body",
    .breaks = "Ray's working directory (up to 100 MiB); under 3 MiB, also a large kubectl apply",
    .fix = "lift the limit on this route",
    .nginx = "`client_max_body_size 0;`",
    .ingress_nginx = "the annotation `proxy-body-size: \"0\"`",
    .traefik = "raise maxRequestBodyBytes, or take the buffering middleware off the router",
    .haproxy = "remove the deny rule on req.body_size or Content-Length",
    .caddy = "raise max_size in request_body",
    .envoy = "raise max_request_bytes, or take envoy.filters.http.buffer off the route",
    .fairlead = "the annotation `proxy-body-size: \"0\"`",
};

inline constexpr Cause kHeaderCap{
    .id = "header-cap",
    .summary = "a large header does not get through",
    .breaks = "OIDC tokens with many groups, and the cookies of single sign-on",
    .fix = "raise the limit on a request's headers",
    .nginx = "`large_client_header_buffers 4 32k;`",
    .ingress_nginx = "`large-client-header-buffers: \"4 32k\"` in the ConfigMap",
    .traefik = "raise the entry point's http.maxHeaderBytes",
    .haproxy = "`tune.bufsize 32768` in the global section",
    .caddy = "raise max_header_size in the global servers block",
    .envoy = "raise max_request_headers_kb in the connection manager",
};

inline constexpr Cause kHalfClose{
    .id = "half-close",
    .summary = "the proxy ends both directions of a tunnel when the client ends one",
    .breaks = "tunnels that end their input with FIN, as docker exec -i does; not kubectl, and not WebSocket clients",
    .fix = "if you need it, carry this route over a TCP proxy that passes half-close",
    .nginx = "the http module has no setting for it; if you need it, use a stream block with proxy_half_close on",
};

inline constexpr Cause kIdleCut{
    .id = "idle-cut",
    .summary = "a quiet stream is cut",
    .breaks = "idle shells, watches, Ray's log stream and job logs",
    .fix = "raise the idle and read timeouts, also on any load balancer before the proxy",
    .nginx =
        "`proxy_read_timeout 1d;` `proxy_send_timeout 1d;` and for gRPC `grpc_read_timeout 1d;` "
        "`grpc_send_timeout 1d;` `client_body_timeout 1d;`",
    .ingress_nginx =
        "the annotations `proxy-read-timeout: \"86400\"` and `proxy-send-timeout: \"86400\"`; for gRPC "
        "also client-body-timeout in the ConfigMap",
    .traefik = "`readTimeout=0` and `writeTimeout=0` in the entry point's transport.respondingTimeouts",
    .haproxy = "`timeout tunnel 1d` for upgrades; `timeout client 1d` and `timeout server 1d` for the rest",
    .caddy = "remove stream_timeout, the transport's read_timeout, and the server's read_body and write timeouts",
    .envoy = "`timeout: 0s` on the route, and `stream_idle_timeout: 0s` in the connection manager",
};

}  // namespace fairlead::doctor::cause
