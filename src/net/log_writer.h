#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <thread>

namespace fairlead::net {

// Writes lines from a thread of its own, so that a slow reader never stalls traffic. Past a bounded backlog, lines
// are dropped and their number is reported.
class LogWriter {
 public:
  // Writes to a descriptor that it does not own.
  explicit LogWriter(int fd);
  // Appends to a file. Throws if it cannot be opened.
  explicit LogWriter(const std::string& path);
  // Waits a moment for the backlog, and no longer.
  ~LogWriter();

  // Takes whole lines, from any thread.
  void write(std::string_view lines);
  // Opens the file's path again, after it was rotated.
  void reopen();

 private:
  struct State;
  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace fairlead::net
