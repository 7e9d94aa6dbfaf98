#include "api_proxy/answer.h"

#include <array>
#include <ctime>

#include "kube/json_spans.h"
#include "stream/responder.h"

namespace fairlead::api_proxy {
namespace {

std::string_view http_date() {
  thread_local time_t written_at = 0;
  thread_local std::string text;
  if (const time_t now = time(nullptr); std::exchange(written_at, now) != now) text = http::date_text(now);
  return text;
}

class AnswerWriter final : public stream::Responder {
 public:
  explicit AnswerWriter(Answer answer) : answer_(std::move(answer)) {}

 private:
  void write_head(http::Head&, bool) override {
    http::Head head = stream::response_head(200, "application/json");
    head.add("Cache-Control", "no-cache, private");
    head.add("Date", http_date());
    head.add("X-Cache", "HIT");
    for (const std::string& warning : answer_.warnings) head.add("Warning", warning);
    if (!answer_.pretty || answer_.objects.empty()) head.set_content_length(compact_size());
    peer().write_head(head, false);
    peer().write_data(answer_.before);
    on_resume();
  }

  size_t compact_size() const {
    size_t size = answer_.before.size() + answer_.after.size();
    for (const StoredObject::Ref& object : answer_.objects) size += object->json().size() + 1;
    return size - (answer_.objects.empty() ? 0 : 1);
  }

  void on_resume() override {
    if (std::exchange(writing_, true)) return;
    while (!retired() && next_ < answer_.objects.size() && !peer().congested()) write_batch();
    writing_ = false;
    if (retired() || next_ < answer_.objects.size()) return;
    if (!answer_.after.empty()) peer().write_data(answer_.after);
    peer().write_end(nullptr);
    finish();
  }

  void write_batch() {
    constexpr size_t kBatch = 64 * 1024;
    std::string batch;
    for (; next_ < answer_.objects.size() && batch.size() < kBatch; ++next_) {
      const StoredObject::Ref object = std::move(answer_.objects[next_]);
      if (next_ > 0) batch += ',';
      answer_.pretty ? batch.append("\n    ").append(kube::indent_json(object->json(), 2)) : batch += object->json();
    }
    peer().write_data(batch);
  }

  Answer answer_;
  size_t next_ = 0;
  bool writing_ = false;
};

}  // namespace

stream::Stream& open_answer(Answer answer) { return net::spawn<AnswerWriter>(std::move(answer)); }

}  // namespace fairlead::api_proxy
