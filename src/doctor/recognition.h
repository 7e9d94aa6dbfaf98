#pragma once

#include "doctor/patient.h"

namespace fairlead::doctor {

// Draws an error page from the first proxy on the way: it is a GET with a malformed length, which none forwards.
Transcript fetch_error_page(const Patient& patient);

// Which proxy left its marks on an `answer`, on its own `error_page`, or in its certificate's `subject`.
Recognition recognise(const Transcript& answer, const Transcript& error_page, std::string_view subject);

}  // namespace fairlead::doctor
