#include "proxy/gateway.h"

#include "proxy/exchange.h"

namespace fairlead::proxy {

stream::Stream& Gateway::open(const server::Caller& caller) { return net::spawn<Exchange>(*this, caller).front(); }

void Gateway::on_connection_failed(const server::Caller& caller, const stream::Ending& ending) {
  Record record;
  record.client = caller.address;
  record.tls = caller.transport == server::Caller::Transport::tls;
  log.write(record, ending, stream::Party::client);
}

}  // namespace fairlead::proxy
