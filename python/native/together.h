#pragma once

#include "native/object.h"
#include "singa-like/core/group.h"

namespace singa::python {

/// Group::Together for Python code; call it without the GIL. `attempt.run()` raises what the work
/// does, and `attempt.describe(exception)` words that for the other processes. The process that
/// failed gets its own exception back. Only the first process gives warnings meanwhile.
void Together(Group& group, const Object& attempt);

}  // namespace singa::python
