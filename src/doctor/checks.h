#pragma once

#include "doctor/patient.h"

namespace fairlead::doctor {

// DNS, TCP, the certificate and ALPN. Aims `patient` at the address that answered, and returns the certificate's
// subject.
std::string check_connection(Patient& patient, Examination& examination);

// Each starts its checks, and returns its first answer, for the marks that a proxy leaves on it.
Transcript check_echo(const Patient& patient, Examination& examination);
Transcript check_kubectl(const Patient& patient, Examination& examination);
Transcript check_ray(const Patient& patient, Examination& examination);
Transcript check_ssh(const Patient& patient, Examination& examination);
Transcript check_websocket(const Patient& patient, Examination& examination);

}  // namespace fairlead::doctor
