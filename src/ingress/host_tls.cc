#include "ingress/host_tls.h"

#include <format>

#include "ingress/routes.h"

namespace fairlead::ingress {

bool HostTls::owner_lists_tls() const {
  return tenancy_.owner() ? secured_.contains(tenancy_.owner()->key.ns) : is_listed_;
}

std::shared_ptr<const net::Certificate> HostTls::wildcard_certificate() {
  const std::string wildcard = wildcard_over(in_.name);
  if (wildcard.empty()) return nullptr;
  outcome_.follows_wildcard = true;
  const auto* secure = in_.table.secure_hosts.find(wildcard);
  return secure ? (*secure)->offer.certificate : nullptr;
}

// A namespace has no say in the handshakes of a host whose requests all go to others.
bool HostTls::may_list_tls(const Entry* entry) {
  if (tenancy_.owner()) return tenancy_.includes(entry->key.ns);
  const Entry* first = first_to_route(in_.entries, in_.name);
  if (const std::string wildcard = wildcard_over(in_.name); !first && !wildcard.empty()) {
    outcome_.follows_wildcard = true;
    if (in_.wildcard_entries) first = first_to_route(*in_.wildcard_entries, kube::Text(wildcard));
  }
  return !first || first->key.ns == entry->key.ns;
}

void HostTls::choose_certificate() {
  std::vector<std::pair<const Entry*, const Name*>> listed;
  in_.for_each_name(Name::Use::tls, [&](const Entry* entry, const Name& name) {
    if (!may_list_tls(entry)) {
      outcome_.findings[entry].emplace_back(
          Verdict::unsupported, "tls",
          std::format("another namespace routes {}, and this one has no rule for it, so it is ignored", in_.label()));
      return;
    }
    listed.emplace_back(entry, &name);
    is_listed_ = true;
    secured_.insert(entry->key.ns);
    if (tenancy_.came_first(entry)) is_for_all_ = true;
    add_authorities(*entry->profile);
  });
  // A guest's certificate must not displace the one on which an earlier namespace relies.
  const Entry* owner = tenancy_.owner();
  const bool is_settled =
      is_listed_ && owner &&
      (owner_lists_tls() || !in_.resources.options.default_ssl_certificate.empty() || wildcard_certificate());
  for (const auto& [entry, name] : listed) {
    if (!name->certificate || name->certificate == secure_.offer.certificate) continue;
    const bool is_guest = is_settled && entry->key.ns != owner->key.ns && entry->created > owner->created;
    if (!secure_.offer.certificate && !is_guest) {
      secure_.offer.certificate = name->certificate;
    } else {
      outcome_.findings[entry].emplace_back(
          Verdict::notice, "tls", std::format("an earlier Ingress decides which certificate {} has", in_.label()));
    }
  }
}

void HostTls::add_authorities(const Profile& profile) {
  if (!profile.client_certificate) return;
  const auto& authorities = profile.client_certificate->authorities;
  if (!std::ranges::contains(authorities_, authorities)) authorities_.push_back(authorities);
}

void HostTls::add_wishes() {
  const std::string shared = std::format("another namespace has had {} for as long or longer", in_.label());
  for (Entry* entry : tenancy_.ruling()) {
    const Profile& profile = *entry->profile;
    add_authorities(profile);
    if (!profile.ciphers.empty() && !tenancy_.came_first(entry)) {
      outcome_.note(entry, Verdict::unsupported, "ssl-ciphers", shared + ", so it is ignored");
    } else if (secure_.offer.ciphers.empty()) {
      secure_.offer.ciphers = profile.ciphers;
    }
    if (profile.passthrough && !tenancy_.came_first(entry)) {
      outcome_.note(entry, Verdict::broken, "ssl-passthrough", shared + ", so it is ignored");
    } else if (profile.passthrough && !passthrough_) {
      add_passthrough(entry);
    }
  }
  for (const Entry* entry : tenancy_.ruling()) {
    if (!passthrough_ || entry == passthrough_) continue;
    outcome_.findings[entry].emplace_back(
        Verdict::unsupported, in_.label(),
        std::format("Ingress {} passes its TLS connections through", passthrough_->key.text()));
  }
}

void HostTls::add_passthrough(Entry* entry) {
  const Path* root = nullptr;
  in_.for_each_path(entry, [&](const Path& path) {
    if (path.kind != Path::Kind::app_root && (!root || path.text.view() == "/")) root = &path;
  });
  if (!root || !net::is_host_name(in_.name)) {
    outcome_.note(entry, Verdict::broken, "ssl-passthrough",
                  "it needs a rule with a backend and a host that is no wildcard");
    return;
  }
  const Entry* closed_by = tenancy_.of(entry).closed_by;
  const Entry* client_rule = tenancy_.client_rule();
  if (client_rule && client_rule->key.ns == entry->key.ns && client_rule != entry) {
    outcome_.note(
        entry, Verdict::broken, "ssl-passthrough",
        std::format("Ingress {} asks for client certificates on this host, so it is ignored", client_rule->key.text()));
    return;
  }
  for (Entry* sibling : tenancy_.ruling()) {
    if (sibling->key.ns != entry->key.ns || !sibling->profile->demands_more_than(*entry->profile)) continue;
    bool only_challenges = true;  // cert-manager gives those an address list
    in_.for_each_path(
        sibling, [&](const Path& path) { only_challenges &= path.text.view().starts_with(policy::kAcmeChallenges); });
    if (only_challenges) continue;
    outcome_.note(
        entry, Verdict::broken, "ssl-passthrough",
        std::format("it would lead round the access rules of Ingress {}, so it is ignored", sibling->key.text()));
    return;
  }
  secure_.passthrough =
      make_passthrough_route(*entry, *root, closed_by ? closed_by->profile.get() : nullptr, in_.resources);
  passthrough_ = entry;
  secured_.insert(entry->key.ns);
}

const net::TlsOffer* HostTls::borrow_certificate(const kube::Text& lender) {
  const auto* source = in_.table.secure_hosts.find(lender);
  if (!source) return nullptr;
  const auto& certificate = (*source)->offer.certificate;
  if (!secure_.offer.certificate && certificate && certificate->covers(in_.name))
    secure_.offer.certificate = certificate;
  return &(*source)->offer;
}

void HostTls::borrow_offer(const kube::Text& lender) {
  const net::TlsOffer* offer = borrow_certificate(lender);
  if (!offer) return;
  if (offer->client_authorities) authorities_ = {offer->client_authorities};
  secure_.offer.ciphers = offer->ciphers;
}

std::shared_ptr<const proxy::SecureHost> HostTls::finish() {
  net::TlsOffer& offer = secure_.offer;
  // All of them, as many clients send only a certificate whose issuer has been named.
  if (!authorities_.empty()) {
    offer.client_authorities =
        authorities_.size() == 1 ? authorities_[0] : std::make_shared<const net::ClientAuthorities>(authorities_);
  }
  if (!is_listed_ && !offer.certificate && !offer.client_authorities && offer.ciphers.empty() && !secure_.passthrough)
    return nullptr;
  // If its owner lists it with no certificate, it gets the default one, and not one that is given for a wildcard.
  if (!offer.certificate && !owner_lists_tls()) offer.certificate = wildcard_certificate();
  return std::make_shared<proxy::SecureHost>(std::move(secure_));
}

}  // namespace fairlead::ingress
