#include "native/together.h"

#include <optional>
#include <string>

#include "core/group/transport.h"
#include "core/muted_warnings.h"
#include "native/convert.h"

namespace singa::python {

void Together(Group& group, const Object& attempt) {
  std::optional<MutedWarnings> muted;
  if (group.rank() > 0) muted.emplace();
  std::optional<PythonError> own;
  try {
    group.Together([&] {
      const Gil gil;
      try {
        CallMethod(attempt, "run");
      } catch (const PythonError& error) {
        // The group tells causes from consequences by the types that they have in C++.
        const bool cause = !error.IsPeerStopped();
        if (cause) own = error;
        const auto message = As<std::string>(CallMethod(attempt, "describe", error.exception()));
        if (!cause) throw PeerStopped(message);
        if (error.IsInputError()) throw InputError(message);
        throw Error(message);
      }
    });
  } catch (const Error&) {
    if (own) throw PythonError(*own);
    throw;
  }
}

}  // namespace singa::python
