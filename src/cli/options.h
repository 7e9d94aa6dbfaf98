#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "ingress/options.h"
#include "server/service.h"

namespace fairlead::cli {

struct ListenOptions {
  std::vector<std::string> plain;
  std::vector<std::string> tls;
  std::vector<std::string> certificates;
  std::vector<std::string> keys;
  unsigned workers = 0;  // zero for one on each usable CPU
  server::Settings settings;
};

struct ServeOptions {
  ListenOptions listen;
  ingress::Options objects;
  std::vector<std::string> admin;
  std::vector<std::string> routes;
  std::vector<std::string> backend_authorities;
  bool proxy_protocol = false;
  std::string access_log = "stdout";
  net::Duration connect_timeout = std::chrono::seconds(5);
};

struct CheckOptions {
  ingress::Options objects;
  std::vector<std::string> urls;
  bool json = false;
  bool annotations = false;
};

struct DemoOptions {
  std::string listen;
  bool once = false;
};

// Each runs until it is told to stop, and returns the exit code. std::invalid_argument means wrong usage.
int serve(ServeOptions options);
int check(const CheckOptions& options);
int echo(ListenOptions options);
int demo(const DemoOptions& options);

}  // namespace fairlead::cli
