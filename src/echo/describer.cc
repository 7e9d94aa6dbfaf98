#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <format>

#include "echo/behaviours.h"
#include "http/json_text.h"
#include "net/joined.h"
#include "net/openssl.h"
#include "stream/responder.h"

namespace fairlead::echo {
namespace {

using http::json_string;

std::string describe_fields(const http::Head* head) {
  if (!head) return "[]";
  std::vector<std::string> pairs;
  pairs.reserve(head->fields.size());
  for (const http::Field& field : head->fields) {
    pairs.push_back(std::format("[{},{}]", json_string(field.name), json_string(field.value)));
  }
  return std::format("[{}]", net::joined(pairs, ","));
}

class Describer final : public stream::Responder {
  void write_head(http::Head& request, bool last) override {
    EVP_DigestInit(digest_.get(), EVP_sha256());
    request_ = std::move(request);
    if (last) write_end(nullptr);
  }

  void write_data(std::string_view data) override {
    body_bytes_ += data.size();
    EVP_DigestUpdate(digest_.get(), data.data(), data.size());
  }

  void write_end(http::Head* trailers) override {
    std::array<uint8_t, SHA256_DIGEST_LENGTH> sum{};
    EVP_DigestFinal(digest_.get(), sum.data(), nullptr);
    std::string hex;
    boost::algorithm::hex_lower(sum, std::back_inserter(hex));
    http::Head head = stream::response_head(200, "application/json");
    sign(head, request_);
    const auto body_ms = (net::Loop::current().now() - began_) / std::chrono::milliseconds(1);
    finish_with(std::move(head),
                std::format(R"({{"method":{},"target":{},"host":{},"protocol":"{}","headers":{},"trailers":{},)"
                            R"("body_bytes":{},"body_sha256":"{}","body_ms":{}}})"
                            "\n",
                            json_string(request_.method), json_string(request_.target), json_string(request_.authority),
                            name_of(request_.version), describe_fields(&request_), describe_fields(trailers),
                            body_bytes_, hex, body_ms));
  }

  http::Head request_;
  net::Time began_ = net::Loop::current().now();
  uint64_t body_bytes_ = 0;
  net::Owned<EVP_MD_CTX> digest_{EVP_MD_CTX_new()};
};

}  // namespace

stream::Stream& describer() { return net::spawn<Describer>(); }

}  // namespace fairlead::echo
