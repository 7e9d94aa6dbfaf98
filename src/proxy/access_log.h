#pragma once

#include <string>

#include "net/buffer.h"
#include "net/log_writer.h"
#include "proxy/meters.h"
#include "proxy/record.h"
#include "stream/ending.h"

namespace fairlead::proxy {

// One worker's access lines, as JSON. They reach the shared writer in batches, so requests take no lock.
class AccessLog {
 public:
  // Null for no log.
  explicit AccessLog(net::LogWriter* writer) : writer_(writer) {}
  ~AccessLog() { flush(); }

  // Every ending passes here, so this is also where it is counted, log or no log.
  void write(const Record& record, const stream::Ending& ending, stream::Party ended_by) {
    if (ending.reason != stream::Reason::complete && facts_of(ending.reason).ours) ended_by = stream::Party::gateway;
    meters.count_ending(record, ending, ended_by);
    if (writer_) append(record, ending, ended_by);
  }

  Meters meters;

 private:
  // Most lines repeat the one before in these.
  struct AddressText {
    std::string_view of(const net::Address& next);
    net::Address address;
    std::string text;
  };

  void append(const Record& record, const stream::Ending& ending, stream::Party ended_by);
  std::string_view time_text();
  void flush();

  net::LogWriter* writer_;
  net::Buffer lines_;
  net::Time time_turn_;
  std::string time_text_;
  AddressText client_;
  AddressText backend_;
  net::Timer timer_{[this] { flush(); }};
};

}  // namespace fairlead::proxy
