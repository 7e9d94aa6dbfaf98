#pragma once

namespace fairlead::cli {

// While this lives, freed memory goes back to the system at once. The allocator would keep what reading a cluster's
// objects took until it is next busy; but traffic needs it to keep its buffers.
class Thrift {
 public:
  Thrift();
  Thrift(const Thrift&) = delete;
  ~Thrift();

 private:
  long usual_delay_ = 0;
};

}  // namespace fairlead::cli
