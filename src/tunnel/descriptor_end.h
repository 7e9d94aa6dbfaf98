#pragma once

#include <functional>

#include "net/buffer.h"
#include "net/descriptor.h"
#include "stream/endpoint.h"

namespace fairlead::tunnel {

// A stream's end at plain descriptors of any kind: a socket, or standard input and output, which may be pipes,
// terminals or files.
class DescriptorEnd final : public stream::Endpoint, net::Watcher {
 public:
  // A socket's `output` is its `input`, and is left empty. `on_gone` is called once all is written, with why not.
  explicit DescriptorEnd(net::Descriptor input, net::Descriptor output = {},
                         std::function<void(const std::string& failure)> on_gone = {});
  ~DescriptorEnd() override;

 private:
  void write_data(std::string_view data) override;
  void write_end(http::Head*) override;
  bool congested() const override { return !unwritten_.empty(); }
  void on_resume() override;
  void on_closed(const stream::Ending& ending) override;

  void on_events(uint32_t epoll_events) override;
  void on_next_turn() override;
  int output() const { return is_socket_ ? input_.get() : output_.get(); }
  size_t write_some(std::string_view data);
  void flush();
  void leave_if_deserted();
  void leave(const std::string& failure);

  net::Descriptor input_;
  net::Descriptor output_;
  const bool is_socket_ = !output_;
  std::function<void(const std::string&)> on_gone_;
  std::array<int, 2> former_flags_{};
  net::Buffer unwritten_;
  bool readable_ = true;
  bool input_ended_ = false;
  bool ending_ = false;
  bool output_ended_ = false;
  bool aborted_ = false;
  net::Timer lookout_{[this] { leave_if_deserted(); }};
};

}  // namespace fairlead::tunnel
