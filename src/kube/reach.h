#pragma once

#include <memory>
#include <optional>

#include "client/backend.h"
#include "kube/url.h"

namespace fairlead::kube {

// The authorities in `pem`, or the system's if it is empty. Throws std::runtime_error.
std::shared_ptr<const net::TlsTrust> trust_in(const std::string& pem);

// A backend at `server`, by way of `proxy` if there is one. Its TLS is the caller's to set.
std::shared_ptr<client::Backend> backend_at(const Url& server, const std::optional<Url>& proxy);

}  // namespace fairlead::kube
