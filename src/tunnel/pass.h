#pragma once

#include "net/open_stream.h"
#include "tunnel/audit.h"
#include "tunnel/service.h"

namespace fairlead::tunnel {

// What a stream was opened with.
struct Admission {
  Grant grant;
  Wish wish;
  net::Address client;
  bool by_port_forward = false;
};

// What the other end is told when the connection to the target breaks.
std::string explain_loss(const Admission& admission, const stream::Ending& ending);

// A user's right to one stream, for as long as that lasts: it is registered, reviewed and audited.
class Pass {
 public:
  Pass(Service& service, Admission admission, std::string_view kind, Held& stream);
  ~Pass() { service_.registry.remove(id_); }

  const std::string& id() const { return id_; }
  const Admission& admission() const { return admission_; }
  void note_resume(const net::Address& client);
  void close(uint64_t bytes_in, uint64_t bytes_out, const std::string& failure);
  net::OpenStream describe(uint64_t bytes_in, uint64_t bytes_out) const;

 private:
  AuditLine line(std::string_view event) const;
  void review();

  Service& service_;
  Admission admission_;
  std::string_view kind_;
  Held& stream_;
  const std::string id_ = Tickets::new_id();
  const std::string destination_;
  const net::Time start_ = net::Loop::current().now();
  Authority::Interest review_;
  net::Timer next_review_{[this] { review(); }};
};

}  // namespace fairlead::tunnel
