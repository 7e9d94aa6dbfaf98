#pragma once

#include <optional>

#include "policy/policy.h"
#include "server/service.h"
#include "stream/ending.h"

// The rules that are decided at once. Each gives the request's ending, if it is not to go on.
namespace fairlead::policy {

using Refusal = std::optional<stream::Ending>;

stream::Ending redirect_to(std::string location, int status, const Facts& facts);

Refusal apply_https_redirect(const Policy& policy, const Facts& facts);
Refusal apply_redirects(const Policy& policy, const Facts& facts);
// Also tells the backend about the certificate.
Refusal apply_client_certificate(const ClientCertificate& rule, const server::Caller& caller, const Facts& facts,
                                 http::Head& request);

// Only the gateway may say whose certificate a request came with.
void erase_certificate_fields(http::Head& request);

}  // namespace fairlead::policy
