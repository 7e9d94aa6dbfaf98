#include "server/worker.h"

#include <future>
#include <optional>

#include "server/admission.h"

namespace fairlead::server {

Worker::Worker(const Settings& settings, const ServiceFactory& make_service, std::function<void()> on_drained)
    : on_drained_(std::move(on_drained)) {
  std::promise<void> started;
  std::future<void> outcome = started.get_future();
  thread_ = std::thread([this, &settings, &make_service, started = std::move(started)]() mutable {
    std::optional<net::Loop> loop;
    std::unique_ptr<Service> service;
    try {
      loop_ = &loop.emplace();
      service = make_service(settings);
    } catch (...) {
      return started.set_exception(std::current_exception());
    }
    net::Timer drain_poll([this] { check_drained(); });
    service_ = service.get();
    drain_poll_ = &drain_poll;
    started.set_value();
    loop_->run();
    loop_->destroy_residents();
  });
  try {
    outcome.get();
  } catch (...) {
    thread_.join();
    throw;
  }
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  post([this] { loop_->stop(); });
  thread_.join();
}

void Worker::adopt(net::Descriptor connection, const Caller& caller, bool tls_port, unsigned fair_share) {
  loop_->clients().fetch_add(1, std::memory_order_relaxed);
  const auto take = [this, fd = connection.release(), caller, tls_port, fair_share] {
    admit(net::Descriptor(fd), {*service_, caller, fair_share}, tls_port ? tls_ : nullptr);
  };
  &net::Loop::current() == loop_ ? take() : post(take);
}

void Worker::use_tls(std::shared_ptr<const net::TlsServer> tls) {
  post([this, tls = std::move(tls)] { tls_ = tls; });
}

void Worker::drain() {
  loop_->drain();
  check_drained();
}

void Worker::check_drained() {
  if (!loop_->has_residents()) return on_drained_();
  drain_poll_->start(std::chrono::milliseconds(10));
}

}  // namespace fairlead::server
