#pragma once

#include "gateway_api/translator.h"
#include "kube/publisher.h"
#include "kube/request_queue.h"

namespace fairlead::gateway_api {

// Writes the status that is due, while this replica holds the Lease. All that it is given must outlive it.
class StatusWriter {
 public:
  StatusWriter(kube::ApiClient& api, kube::Publisher& publisher, kube::Store& store, const Translator& translator);
  ~StatusWriter();

  void review(const kube::Change& id);

 private:
  // Reviews that are gathered for a while.
  struct Batch {
    Batch(StatusWriter& writer, net::Duration its_delay);
    void add(const kube::Change& id);

    net::Duration delay;
    std::set<kube::Change> ids;
    net::Timer timer;
  };

  void review_all();
  void on_version(const kube::Packed& object);
  std::optional<kube::RequestQueue::Job> next_write(const kube::Change& id);

  kube::Publisher& publisher_;
  kube::Store& store_;
  const Translator& translator_;
  std::map<Kind, kube::RequestQueue> queues_;
  // The version that was written over, and the status written, until the watch brings the next.
  std::map<kube::Change, std::pair<Text, Text>> superseded_;
  Batch counts_;
  Batch rewrites_;
};

}  // namespace fairlead::gateway_api
