#include "api_proxy/forward.h"

#include "client/call.h"

namespace fairlead::api_proxy {
namespace {

using stream::Ending;

constexpr size_t kMostEvidence = 4 * 1024 * 1024;

class Forward final : public stream::Relay<Forward> {
 public:
  Forward(Proxy& proxy, std::optional<ApiPath> written) : proxy_(proxy), written_(std::move(written)) {}

 private:
  friend Relay;

  void on_request_head(http::Head& head, bool last) {
    if (written_) method_ = head.method;
    auto& call = net::spawn<client::Call>(proxy_.client, destination_);
    stream::Stream::link(back_, call.front());
    backend().write_head(head, last);
    if (release(call)) return;
    // Any request of the client's own waits for the credential plugin, and hears why it failed.
    renewing_ = proxy_.api.send({"/version"}, [this, &call](const kube::Response& response) {
      if (!release(call)) finish({.reason = stream::Reason::connect_failed, .detail = response.describe()});
    });
  }

  bool release(client::Call& call) {
    access_ = proxy_.api.access();
    if (!access_) return false;
    access_->address(call.request());
    call.release(*access_->backend, {});
    return true;
  }

  void on_request_data(std::string_view data) { backend().write_data(data); }
  void on_request_end(http::Head* trailers) { backend().write_end(trailers); }
  size_t splice_request(net::Socket&, uint64_t) { return 0; }
  bool on_hang_up() { return false; }

  void on_response_head(http::Head& head, bool last) {
    if (head.status == 401) proxy_.api.rejected(*access_);
    if (!head.is_interim()) enter_write(head.status);
    if (write_) content_type_ = head.find("Content-Type").value_or("");
    client().write_head(head, last);
  }

  void on_response_data(std::string_view data) {
    if (write_) body_ += data;
    if (body_.size() > kMostEvidence) explain_write({});
    client().write_data(data);
  }

  size_t splice_response(net::Socket& source, uint64_t limit) {
    return write_ ? 0 : client().splice_from(source, limit);
  }

  void on_response_end(http::Head* trailers) {
    explain_write(body_);
    client().write_end(trailers);
  }

  void on_client_closed(const Ending& ending) { finish(ending); }
  void on_backend_closed(const Ending& ending) { finish(ending); }

  // A write that got no answer may have happened all the same.
  void finish(const Ending& ending) {
    if (destination_.version) enter_write(0);
    explain_write({});
    renewing_.reset();
    close_both(ending);
  }

  void enter_write(int status) {
    if (const auto path = std::exchange(written_, std::nullopt)) write_ = proxy_.cache.enter(*path, method_, status);
  }

  void explain_write(std::string_view body) {
    if (const auto write = std::exchange(write_, std::nullopt)) proxy_.cache.explain(*write, content_type_, body);
    body_.clear();
  }

  Proxy& proxy_;
  std::shared_ptr<const kube::Access> access_;
  client::Destination destination_;
  kube::ApiClient::Ticket renewing_;
  std::optional<ApiPath> written_;
  std::optional<Cache::Write> write_;
  std::string method_;
  std::string content_type_;
  std::string body_;
};

}  // namespace

stream::Stream& open_forward(Proxy& proxy, std::optional<ApiPath> written) {
  return net::spawn<Forward>(proxy, std::move(written)).front();
}

}  // namespace fairlead::api_proxy
