#pragma once

#include "net/loop.h"
#include "stream/stream.h"

namespace fairlead::stream {

// The base of a stream's end inside this process: a built-in backend, or a built-in client. By default it ignores
// what it is sent, and takes it only as fast as the peer takes its own output.
class Endpoint : public net::Resident, public Stream {
 public:
  void write_head(http::Head&, bool) override {}
  void write_data(std::string_view) override {}
  void write_end(http::Head*) override {}
  bool congested() const override { return peer().congested(); }
  void on_resume() override { peer().on_resume(); }
  void on_closed(const Ending&) override { retire(); }

 protected:
  void finish(const Ending& ending = {}) {
    retire();
    close(ending);
  }

 private:
  void on_drain_deadline() override { finish({Reason::drained}); }
};

}  // namespace fairlead::stream
