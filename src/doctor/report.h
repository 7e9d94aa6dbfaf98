#pragma once

#include "doctor/finding.h"

namespace fairlead::doctor {

size_t count(const Report& report, Result result);
std::string as_text(const Report& report, bool colour);
std::string as_json(const Report& report);

}  // namespace fairlead::doctor
