#include "kube/request_queue.h"

namespace fairlead::kube {

void RequestQueue::add(const Key& key) {
  waiting_.insert(key);
  if (!next_run_.running()) next_run_.start({});
}

void RequestQueue::run() {
  paused_ = false;
  for (size_t left = waiting_.size(); left > 0 && under_way_.size() < width_; --left) {
    const auto next = waiting_.upper_bound(last_);
    last_ = next == waiting_.end() ? *waiting_.begin() : *next;
    if (under_way_.contains(last_)) continue;
    waiting_.erase(last_);
    std::optional<Job> job = prepare_(last_);
    if (!job) continue;
    under_way_[last_] = api_.send(std::move(job->request),
                                  [this, key = last_, judge = std::move(job->on_response)](const Response& response) {
                                    on_response(key, judge(response), response.retry_after);
                                  });
  }
}

void RequestQueue::on_response(const Key& key, bool done, net::Duration retry_after) {
  under_way_.erase(key);
  if (done) {
    backoff_.reset();
  } else {
    waiting_.insert(key);
  }
  if (paused_) return;
  paused_ = !done;
  next_run_.start(done ? net::Duration() : backoff_.next(retry_after));
}

}  // namespace fairlead::kube
