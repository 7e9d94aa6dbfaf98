#pragma once

#include <deque>
#include <map>

#include "api_proxy/api_path.h"
#include "kube/api_client.h"

namespace fairlead::api_proxy {

// What the answer to a write shows.
struct Evidence {
  std::string name{};         // of the object, if the path had none
  uint64_t version = 0;       // the write is in the watch by this version; zero if that is not known
  std::string deleted_uid{};  // or else at the latest when this object is reported deleted
  bool nothing_written = false;
};

// The writes that one watch has yet to show. Reads that they could change must not be answered from it.
//
// A write is entered before its caller hears anything, and is struck out only on proof:
//  1. the watch reaches the version in the answer, or reports the deletion of the object in the answer;
//  2. failing that, it reaches the version that a consistent read finds after the write: the object's or, if there is
//     no object, the whole store's;
//  3. failing that, a list begins after the write.
class Ledger {
 public:
  using Id = uint64_t;

  // `collection` is a path with no namespace or name. `on_stuck` asks for the third proof.
  Ledger(kube::ApiClient& api, ApiPath collection, std::function<void()> on_stuck)
      : api_(api), collection_(std::move(collection)), on_stuck_(std::move(on_stuck)) {}

  // An empty namespace or name stands for all, here and in blocks().
  void enter(Id id, const std::string& ns, const std::string& name);
  void explain(Id id, const Evidence& evidence);
  bool blocks(std::string_view ns, std::string_view name) const;

  void on_progress(uint64_t version);
  void on_deleted(std::string uid);
  void on_listing();

 private:
  struct Write {
    std::string ns;
    std::string name;
    net::Time entered;
    std::optional<Evidence> evidence{};
    kube::ApiClient::Ticket probe{};
  };

  void review();
  void probe(Id id, Write& write);

  kube::ApiClient& api_;
  ApiPath collection_;
  std::function<void()> on_stuck_;
  std::map<Id, Write> writes_;
  uint64_t position_ = 0;
  std::deque<std::string> lately_deleted_;  // an event often overtakes the answer
  net::Timer review_{[this] { review(); }};
};

// Zero if it is not a number, as an aggregated server's may not be.
uint64_t version_number(std::string_view resource_version);

}  // namespace fairlead::api_proxy
