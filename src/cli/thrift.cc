#include "cli/thrift.h"

#ifdef FAIRLEAD_MIMALLOC
#include <mimalloc.h>
#endif

namespace fairlead::cli {
namespace {

long exchange_return_delay(long milliseconds) {
#ifdef FAIRLEAD_MIMALLOC
#if MI_MALLOC_VERSION >= 212
  constexpr mi_option_t kDelay = mi_option_purge_delay;
#else
  constexpr mi_option_t kDelay = mi_option_decommit_delay;
#endif
  const long former = mi_option_get(kDelay);
  mi_option_set(kDelay, milliseconds);
  return former;
#else
  return milliseconds;
#endif
}

}  // namespace

Thrift::Thrift() : usual_delay_(exchange_return_delay(0)) {}

Thrift::~Thrift() { exchange_return_delay(usual_delay_); }

}  // namespace fairlead::cli
