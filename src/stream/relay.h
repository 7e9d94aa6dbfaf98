#pragma once

#include "net/loop.h"
#include "stream/stream.h"

namespace fairlead::stream {

// The base of what sits between a client and a backend: two ends, each of which passes everything to the other's
// peer. Derived says what else happens, in the methods that Front and Back call on it.
template <typename Derived>
class Relay : public net::Resident {
 public:
  // The end to link with the client's stream.
  Stream& front() { return front_; }

 protected:
  class End : public Stream {
   public:
    explicit End(Relay& relay) : relay_(relay) {}
    using Stream::close;
    using Stream::linked;
    using Stream::peer;

   protected:
    ~End() = default;
    Derived& owner() const { return static_cast<Derived&>(relay_); }
    Relay& relay_;
  };

  struct Front final : End {
    using End::End;
    using End::owner;
    void write_head(http::Head& head, bool last) override { owner().on_request_head(head, last); }
    void write_data(std::string_view data) override { owner().on_request_data(data); }
    void write_end(http::Head* trailers) override { owner().on_request_end(trailers); }
    bool congested() const override { return !owner().back_.linked() || owner().backend().congested(); }
    void on_resume() override { owner().backend().on_resume(); }
    void on_closed(const Ending& ending) override { owner().on_client_closed(ending); }
    void on_bad_request(const Ending& ending, const http::Head* head) override { owner().on_bad_request(ending, head); }
    bool pass_hang_up() override { return owner().on_hang_up(); }
    size_t splice_from(net::Socket& source, uint64_t limit) override { return owner().splice_request(source, limit); }
    std::unique_ptr<net::Socket>* tunnel_socket() override { return owner().backend().tunnel_socket(); }
  };

  struct Back final : End {
    using End::End;
    using End::owner;
    void write_head(http::Head& head, bool last) override { owner().on_response_head(head, last); }
    void write_data(std::string_view data) override { owner().on_response_data(data); }
    void write_end(http::Head* trailers) override { owner().on_response_end(trailers); }
    bool congested() const override { return owner().client().congested(); }
    void on_resume() override { owner().on_backend_ready(); }
    void on_closed(const Ending& ending) override { owner().on_backend_closed(ending); }
    size_t splice_from(net::Socket& source, uint64_t limit) override { return owner().splice_response(source, limit); }
  };

  Stream& client() const { return front_.peer(); }
  Stream& backend() const { return back_.peer(); }

  void close_both(const Ending& ending) {
    retire();
    back_.close(ending);
    front_.close(ending);
  }

  void on_backend_ready() { client().on_resume(); }
  void on_response_data(std::string_view data) { client().write_data(data); }
  void on_response_end(http::Head* trailers) { client().write_end(trailers); }
  size_t splice_response(net::Socket& source, uint64_t limit) { return client().splice_from(source, limit); }
  void on_bad_request(const Ending& ending, const http::Head*) { front_.on_closed(ending); }

  Front front_{*this};
  Back back_{*this};

 private:
  friend Derived;
  Relay() = default;
};

}  // namespace fairlead::stream
