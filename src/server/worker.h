#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "net/tls_context.h"
#include "server/service.h"

namespace fairlead::server {

using ServiceFactory = std::function<std::unique_ptr<Service>(const Settings&)>;

// A thread with its own loop, connections and service. Its methods may be called from any thread.
class Worker {
 public:
  // `make_service` runs on the new thread, and so does `on_drained`, once.
  Worker(const Settings& settings, const ServiceFactory& make_service, std::function<void()> on_drained);
  ~Worker() { stop(); }
  // Ends the thread, dropping whatever is still open. Only for the worker's owner.
  void stop();

  void post(std::function<void()> task) { loop_->post(std::move(task)); }
  int clients() const { return loop_->clients().load(std::memory_order_relaxed); }
  void adopt(net::Descriptor connection, const Caller& caller, bool tls_port, unsigned fair_share);
  void use_tls(std::shared_ptr<const net::TlsServer> tls);
  void with_service(std::function<void(Service&)> task) {
    post([this, task = std::move(task)] { task(*service_); });
  }
  // Only on the worker's own thread.
  void drain();

 private:
  void check_drained();

  std::function<void()> on_drained_;
  net::Loop* loop_ = nullptr;
  // Used by the worker's thread alone.
  Service* service_ = nullptr;
  net::Timer* drain_poll_ = nullptr;
  std::shared_ptr<const net::TlsServer> tls_;
  std::thread thread_;
};

}  // namespace fairlead::server
