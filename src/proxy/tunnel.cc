#include "proxy/tunnel.h"

#include "net/pump.h"

namespace fairlead::proxy {
namespace {

using stream::Party;
using stream::Reason;

class Tunnel final : public net::Pump {
 public:
  Tunnel(std::unique_ptr<net::Socket> client, std::unique_ptr<net::Socket> backend, Record record, AccessLog& log)
      : Pump(std::move(client), std::move(backend)), record_(std::move(record)), log_(log) {}

 private:
  void on_finished(Side first, const std::string& error) override {
    write_line({error.empty() ? Reason::complete : Reason::connection_lost, error},
               first == kFront ? Party::client : Party::backend);
  }

  void on_drain_deadline() override { end(Reason::drained); }
  void on_close_request() override { end(Reason::closed_by_admin); }

  bool describe(net::OpenStream& stream) const override {
    stream = record_.as_stream();
    stream.bytes_in += bytes_from(kFront);
    stream.bytes_out += bytes_from(kBack);
    return true;
  }

  void end(Reason reason) {
    write_line({reason}, Party::gateway);
    cut();
  }

  void write_line(const stream::Ending& ending, Party by) {
    record_.bytes_in += bytes_from(kFront);
    record_.bytes_out += bytes_from(kBack);
    log_.write(record_, ending, by);
  }

  Record record_;
  AccessLog& log_;
};

}  // namespace

void start_tunnel(std::unique_ptr<net::Socket> client, std::unique_ptr<net::Socket> backend, Record record,
                  AccessLog& log) {
  if (!record.counted) log.meters.count_response(record);
  net::spawn<Tunnel>(std::move(client), std::move(backend), std::move(record), log);
}

}  // namespace fairlead::proxy
