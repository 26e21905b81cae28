// An operator's prototype for the graph engine. The definition says all that a tiling needs.
#ifndef TILEWRIGHT_PROTOTYPE_H
#define TILEWRIGHT_PROTOTYPE_H

#include "tilewright_definition.h"

namespace tilewright_host {
struct Prototype {
    Prototype Skip() const { return {}; }
};
}  // namespace tilewright_host

#define REG_OP(op_type) static const auto TILEWRIGHT_UNIQUE = tilewright_host::Prototype()
#define INPUT(...) Skip()
#define OPTIONAL_INPUT(...) Skip()
#define DYNAMIC_INPUT(...) Skip()
#define OUTPUT(...) Skip()
#define DYNAMIC_OUTPUT(...) Skip()
#define ATTR(...) Skip()
#define REQUIRED_ATTR(...) Skip()
#define DATATYPE(...) Skip()
#define OP_END_FACTORY_REG(op_type) Skip();

#endif
