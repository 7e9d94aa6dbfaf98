#pragma once

#include "cli/flags.h"

// Each declares its commands and their flags. They are in the order of --help.
namespace fairlead::cli {

void add_serve(Flags& program);
void add_check(Flags& program);
void add_jump(Flags& program);
void add_tunnel_client(Flags& program);
void add_streams(Flags& program);
void add_doctor(Flags& program);
void add_api_proxy(Flags& program);
void add_echo_and_demo(Flags& program);
void add_manual_and_completion(Flags& program);

}  // namespace fairlead::cli
