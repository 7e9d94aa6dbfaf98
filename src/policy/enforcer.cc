#include "policy/enforcer.h"

#include <format>

#include "http/validator.h"

namespace fairlead::policy {
namespace {

using stream::Ending;
using stream::Reason;

Ending body_too_large(uint64_t most) {
  return {Reason::body_too_large, std::format("this route takes at most {} bytes of body", most)};
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) result.append(c == '"' || c == '\\' ? "\\" : "") += c;
  return result + '"';
}

}  // namespace

void Enforcer::on_request_head(http::Head& head, bool last) {
  held_call_ = &net::spawn<client::Call>(resources_.client, subject_.destination, subject_.patron);
  stream::Stream::link(back_, held_call_->front());
  backend().write_head(head, last);
  http::Head& request = held_call_->request();
  facts_.request = &request;

  request_ended_ = last;
  const bool streaming = request.grpc || !request.upgrade.empty();
  timed_ = !streaming && (policy_.read_timeout != net::Duration() || policy_.send_timeout != net::Duration());
  if (!last) cap_ = {policy_.max_body, request.grpc};
  edits_.prepare(facts_);
  if (policy_.error_pages && !streaming) prepare_error_request(*policy_.error_pages);

  if (Refusal refusal = check_at_once(request)) return refuse(std::move(*refusal));
  if (!edits_.is_preflight()) return check_address();
  http::Head no_content;
  no_content.status = 204;
  on_response_head(no_content, true);
  on_client_closed({});
}

Refusal Enforcer::check_at_once(http::Head& request) {
  if (!policy_.closed.empty()) {
    error_request_.reset();
    return Ending{.reason = Reason::route_closed, .detail = policy_.closed, .status = policy_.closed_status};
  }
  if (net::any_contains(policy_.denied, facts_.client)) return Ending{Reason::forbidden, "the address is denied"};
  Refusal refusal = apply_https_redirect(policy_, facts_);
  if (!refusal && policy_.client_certificate && policy_.spares_plaintext && !facts_.secure &&
      facts_.path.starts_with(kAcmeChallenges)) {
    erase_certificate_fields(request);
  } else if (!refusal && policy_.client_certificate) {
    refusal = apply_client_certificate(*policy_.client_certificate, subject_.caller, facts_, request);
    if (!refusal && request.find("ssl-client-verify") == "SUCCESS") {
      subject_.user = request.find("ssl-client-subject-dn").value_or("");
    }
  }
  if (!refusal) refusal = apply_redirects(policy_, facts_);
  if (refusal || edits_.is_preflight()) return refusal;
  if (policy_.limits && !admit_within(*policy_.limits, facts_.client, subject_.seat)) {
    return Ending{.reason = Reason::rate_limited, .status = policy_.limits->status};
  }
  if (cap_.applies() && request.content_length > policy_.max_body) return body_too_large(policy_.max_body);
  return {};
}

void Enforcer::conclude(Refusal refusal, void (Enforcer::*next)()) {
  if (!refusal) return policy_.satisfy_any ? (last_refusal_.reset(), let_in()) : (this->*next)();
  if (!policy_.satisfy_any) return refuse(std::move(*refusal));
  // A refusal that asks for credentials is of more use than a later one that does not.
  if (!last_refusal_ || refusal->reason != Reason::forbidden) last_refusal_ = std::move(refusal);
  (this->*next)();
}

void Enforcer::check_address() {
  if (!policy_.allowed) return check_password();
  const bool allowed = net::any_contains(*policy_.allowed, facts_.client);
  conclude(allowed ? Refusal() : Ending{Reason::forbidden, "the address is not allowed"}, &Enforcer::check_password);
}

void Enforcer::check_password() {
  if (!policy_.basic_auth) return ask_auth_service();
  resources_.passwords.check(*policy_.basic_auth, facts_, *this);
}

void Enforcer::on_password_checked(std::optional<std::string_view> user) {
  if (user) {
    subject_.user = *user;
    return conclude({}, &Enforcer::ask_auth_service);
  }
  conclude(Ending{.reason = Reason::unauthorized,
                  .detail = "the user or password is missing or wrong",
                  .fields = {{"WWW-Authenticate", "Basic realm=" + in_quotes(policy_.basic_auth->realm)}}},
           &Enforcer::ask_auth_service);
}

void Enforcer::ask_auth_service() {
  if (!policy_.external_auth) return let_in();
  resources_.auth.ask(policy_.external_auth, facts_, subject_.patron, *this);
}

void Enforcer::on_auth_answer(const AuthAnswer& answer) {
  const ExternalAuth& rule = *policy_.external_auth;
  Refusal refusal = answer.refusal(rule, facts_);
  if (!refusal || refusal->reason == Reason::redirected || rule.always_set_cookie) {
    for (const std::string& cookie : answer.cookies) edits_.add_cookie(cookie);
  }
  if (!refusal) auth_fields_ = answer.copied;
  conclude(std::move(refusal), &Enforcer::let_in);
}

void Enforcer::let_in() {
  if (last_refusal_) return refuse(std::move(*last_refusal_));
  choice_ = Choice::make(policy_, subject_.backend, facts_);
  if (!choice_.backend) return refuse({Reason::no_endpoints});

  http::Head& request = held_call_->request();
  if (policy_.basic_auth) request.erase("authorization");
  if (policy_.external_auth) {
    for (const std::string& name : policy_.external_auth->copied_fields) request.erase_every_spelling(name);
    request.add_all(auth_fields_);
  }
  if (policy_.backend_host) {
    const std::string host = policy_.backend_host->expand(facts_);
    if (!http::is_authority(host)) return refuse({Reason::bad_request, "the backend's Host came out malformed"});
    request.authority = request.arena.keep(host);
  }
  edit_fields(request, policy_.request_edits);
  for (const Mirror& mirror : policy_.mirrors) shadows_.start(resources_.client, mirror, request, request_ended_);
  if (policy_.deadline != net::Duration()) silence_.start(policy_.deadline);
  client::Call& call = *std::exchange(held_call_, nullptr);
  call.release(*choice_.backend, choice_.preference);
}

void Enforcer::on_request_data(std::string_view data) {
  if (showing_error_page_) return;
  if (!cap_.allows(data)) return refuse(body_too_large(policy_.max_body));
  note_progress();
  shadows_.write_data(data);
  backend().write_data(data);
}

size_t Enforcer::splice_request(net::Socket& source, uint64_t limit) {
  if (!shadows_.empty()) return 0;
  // Only a body of known length is spliced, and that was checked against the cap.
  const size_t moved = backend().splice_from(source, limit);
  if (moved > 0) note_progress();
  return moved;
}

void Enforcer::on_request_end(http::Head* trailers) {
  request_ended_ = true;
  cap_ = {};  // what may follow is a tunnel
  if (showing_error_page_) return;
  if (trailers && policy_.external_auth) {
    for (const std::string& name : policy_.external_auth->copied_fields) trailers->erase_every_spelling(name);
  }
  for (const FieldEdit& edit : policy_.request_edits) {
    if (trailers && edit.action != FieldEdit::Action::add) trailers->erase_every_spelling(edit.name);
  }
  note_progress();
  shadows_.write_end(trailers);
  backend().write_end(trailers);
}

void Enforcer::on_response_head(http::Head& head, bool last) {
  note_progress();
  if (!head.is_interim()) {
    if (replace_with_error_page(head)) return;
    responded_ = true;
    if (head.status == 101) silence_.stop();
    error_request_.reset();
    if (const auto cookie = choice_.cookie_for(subject_.destination.address, facts_.secure)) edits_.add_cookie(*cookie);
    edits_.apply(head);
    head.add_all(error_page_fields_);
  }
  client().write_head(head, last);
}

void Enforcer::on_response_data(std::string_view data) {
  note_progress();
  client().write_data(data);
}

size_t Enforcer::splice_response(net::Socket& source, uint64_t limit) {
  const size_t moved = client().splice_from(source, limit);
  if (moved > 0) note_progress();
  return moved;
}

void Enforcer::on_client_closed(const Ending& ending) {
  PasswordChecker::Waiter::unlink();
  cancel_inquiry();
  silence_.stop();
  shadows_.let_go();
  close_both(ending);
}

void Enforcer::refuse(Ending ending) {
  if (!responded_) {
    std::ranges::move(ending.fields, std::back_inserter(error_page_fields_));
    if (show_error_page(ending.http_status())) return;
    ending.fields = std::move(error_page_fields_);
    edits_.append_to(ending.fields);
  }
  on_client_closed(ending);
}

void Enforcer::prepare_error_request(const ErrorPages& pages) {
  error_request_ = std::make_unique<http::Head>();
  http::Head& request = *error_request_;
  request.method = "GET";
  request.hops = facts_.request->hops;
  request.target = "/";
  request.authority = request.arena.keep(facts_.authority);
  request.add_all(pages.fields);
  request.add("X-Format", facts_.request->find("accept").value_or(""));
  request.add("X-Original-URI", facts_.target);
  request.add("X-Request-ID", facts_.id);
}

// A client that is not challenged cannot log in.
bool Enforcer::replace_with_error_page(const http::Head& response) {
  if (!has_error_page_for(response.status)) return false;
  for (const http::Field& field : response.fields) {
    if (net::equals_nocase(field.name, "www-authenticate")) error_page_fields_.emplace_back(field.name, field.value);
  }
  return show_error_page(response.status);
}

bool Enforcer::has_error_page_for(int status) const {
  const ErrorPages* pages = policy_.error_pages.get();
  return error_request_ && pages->backend && pages->backend->has_endpoints() &&
         std::ranges::contains(pages->statuses, status);
}

bool Enforcer::show_error_page(int status) {
  if (!has_error_page_for(status)) return false;
  const std::unique_ptr<http::Head> request = std::move(error_request_);
  request->add("X-Code", std::to_string(status));
  PasswordChecker::Waiter::unlink();
  cancel_inquiry();
  showing_error_page_ = true;
  request_ended_ = true;
  held_call_ = nullptr;
  choice_ = {};
  back_.close({Reason::cancelled});
  stream::Stream::link(back_,
                       resources_.client.open(*policy_.error_pages->backend, subject_.destination, subject_.patron));
  backend().write_head(*request, true);
  return true;
}

void Enforcer::note_progress() {
  if (!timed_ || !subject_.destination.version) return;  // connecting has its own time-out
  const net::Duration limit = request_ended_ ? policy_.read_timeout : policy_.send_timeout;
  limit == net::Duration() ? silence_.stop() : silence_.start(limit);
}

void Enforcer::on_silence() {
  if (policy_.deadline != net::Duration()) return refuse({Reason::backend_timeout, "the route's time-out passed"});
  if (!subject_.destination.version) return;
  const bool waiting_for_client = client().congested() || (!request_ended_ && !backend().congested());
  if (waiting_for_client) return note_progress();
  refuse({Reason::backend_timeout,
          request_ended_ ? "the route's read time-out passed" : "the route's send time-out passed"});
}

}  // namespace fairlead::policy
