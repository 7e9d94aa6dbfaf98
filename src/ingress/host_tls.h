#pragma once

#include <unordered_set>

#include "ingress/tenancy.h"

namespace fairlead::ingress {

// Merges what the Ingresses say about one host's handshakes. Its steps are called in the order given here.
class HostTls {
 public:
  HostTls(const HostInputs& inputs, const Tenancy& tenancy, HostOutcome& outcome)
      : in_(inputs), tenancy_(tenancy), outcome_(outcome) {}

  void choose_certificate();
  // Client CAs, ciphers and passthrough.
  void add_wishes();
  // Whether routes count as having TLS, and so redirect to it.
  bool is_for_all() const { return is_for_all_; }
  bool is_for(const Entry* entry) const { return is_for_all_ || secured_.contains(entry->key.ns); }
  // For a host that stands for `lender`, if that one's certificate covers it. Returns the lender's offer, or null.
  const net::TlsOffer* borrow_certificate(const kube::Text& lender);
  // The same, with its client CAs and ciphers.
  void borrow_offer(const kube::Text& lender);
  // Null if there is nothing to say.
  std::shared_ptr<const proxy::SecureHost> finish();

 private:
  bool owner_lists_tls() const;
  bool may_list_tls(const Entry* entry);
  std::shared_ptr<const net::Certificate> wildcard_certificate();
  void add_authorities(const Profile& profile);
  void add_passthrough(Entry* entry);

  const HostInputs& in_;
  const Tenancy& tenancy_;
  HostOutcome& outcome_;
  proxy::SecureHost secure_;
  std::vector<std::shared_ptr<const net::ClientAuthorities>> authorities_;
  std::unordered_set<std::string_view> secured_;  // the namespaces that list the host or pass it through
  const Entry* passthrough_ = nullptr;
  bool is_listed_ = false;
  bool is_for_all_ = false;
};

}  // namespace fairlead::ingress
