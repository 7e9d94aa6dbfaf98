#pragma once

#include <functional>
#include <string_view>

#include "net/address.h"
#include "net/descriptor.h"
#include "net/loop.h"

namespace fairlead::net {

struct BoundSocket {
  // Takes `host:port`; no host means every address. Throws std::invalid_argument for bad text, and
  // std::runtime_error if the address cannot be had.
  static BoundSocket listen_on(std::string_view text);

  Descriptor fd;
  Address address;  // with the port that the kernel chose
};

// Says, at most every few seconds, that connections are being refused for want of descriptors.
void report_shedding();

// Accepts connections on the current loop until it drains.
class Listener final : public Resident, Watcher {
 public:
  using OnAccept = std::function<void(Descriptor, const Address& peer)>;

  Listener(Descriptor listening, OnAccept on_accept);
  void close();

 private:
  void on_events(uint32_t) override;
  void on_drain() override { close(); }
  void accept_waiting(unsigned most);
  void shed();

  Descriptor fd_;
  Descriptor spare_;
  OnAccept on_accept_;
};

}  // namespace fairlead::net
