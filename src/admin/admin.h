#pragma once

#include <functional>

#include "admin/access.h"
#include "admin/history.h"
#include "admin/streams.h"
#include "admin/subject.h"
#include "server/service.h"

namespace fairlead::admin {

// The admin port: probes and metrics for anyone, and the page with its API for those whom Access lets in.
class Admin final : public server::Service {
 public:
  // `token_file` may be empty. Throws std::runtime_error if it is of no use.
  Admin(Subject subject, std::string_view version, std::string token_file);

  void start() { history_.start(); }
  stream::Stream& open(const server::Caller& caller) override;

 private:
  class Request;
  struct Answer {
    int status;
    std::string body;
    std::string_view type = "application/json";
  };
  using Reply = std::function<void(const Answer&)>;

  static Answer refusal(int status, std::string_view why);
  void answer(const http::Head& request, const net::Address& peer, const Reply& reply);
  void answer_api(const http::Head& request, const Reply& reply);
  void queue_scrape(const Reply& reply);
  void scrape();
  void complete(Census& census);
  std::string metrics_text(Census census);
  std::string summary(Census census);

  Subject subject_;
  std::string_view version_;
  Access access_;
  History history_;
  std::time_t started_ = std::time(nullptr);
  std::vector<Reply> scrapers_;
  net::Time next_scrape_;
  net::Timer scrape_timer_{[this] { scrape(); }};
};

}  // namespace fairlead::admin
