#pragma once

#include <string>

#include "http/head.h"
#include "kube/url.h"
#include "stream/ending.h"

namespace fairlead::tunnel {

// Each is one line for the user, which says what went wrong and what to do.
std::string explain_no_answer(const kube::Url& server, const stream::Ending& ending);
// For an answer that is not the gateway's.
std::string explain_foreign_answer(const kube::Url& server, const http::Head& answer, std::string_view body);

}  // namespace fairlead::tunnel
