#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace fairlead::tunnel {

// The names and numbers of docs/tunnel-protocol.md.
inline constexpr std::string_view kSubprotocol = "fairlead.tunnel.v1";
inline constexpr std::string_view kOwnFolder = "/.fairlead/";
inline constexpr std::string_view kTunnelPath = "/.fairlead/tunnel";
inline constexpr std::string_view kWhoAmIPath = "/.fairlead/whoami";
inline constexpr std::string_view kLocatePath = "/.fairlead/locate";
inline constexpr std::string_view kTargetsPath = "/.fairlead/targets";
inline constexpr std::string_view kMarkField = "Fairlead-Tunnel";  // on every answer, to tell it from a proxy's
inline constexpr std::string_view kTokenField = "Fairlead-Token";
inline constexpr std::string_view kResumeField = "Fairlead-Resume";

enum class Message : uint8_t { data, ack, end, hello, close, window };

inline constexpr uint64_t kWindow = 2 * 1024 * 1024;
inline constexpr uint64_t kFirstWindow = 256 * 1024;
inline constexpr uint64_t kNarrowWindow = 64 * 1024;

inline constexpr size_t kLargestText = 1024;
inline constexpr auto kKeepAlive = std::chrono::seconds(15);
inline constexpr auto kResumeTimeout = std::chrono::minutes(10);
inline constexpr uint16_t kSshPort = 22;

}  // namespace fairlead::tunnel
