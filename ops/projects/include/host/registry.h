#ifndef TILEWRIGHT_REGISTRY_H
#define TILEWRIGHT_REGISTRY_H

#include "tilewright_definition.h"

namespace tilewright_host {

// The files that did not compile, in JSON. It is written for each project.
extern const char* const kLeftOut;

// The body of each function that the host code calls and nothing defines.
[[noreturn]] void ReportMissing(const char* symbol);

// It also completes `FunctionsOf` from the definitions.
std::string Describe();

}  // namespace tilewright_host

#endif
