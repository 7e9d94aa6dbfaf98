#include "stream/stream.h"

namespace fairlead::stream {

class Stream::Nobody final : public Stream {
 public:
  void write_head(http::Head&, bool) override {}
  void write_data(std::string_view) override {}
  void write_end(http::Head*) override {}
  bool congested() const override { return false; }
  void on_resume() override {}
  void on_closed(const Ending&) override {}

  static Nobody instance;
};

Stream::Nobody Stream::Nobody::instance;
Stream* const Stream::nobody = &Nobody::instance;

}  // namespace fairlead::stream
