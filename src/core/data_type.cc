#include "singa-like/core/data_type.h"

#include "singa-like/core/error.h"

namespace singa {

static_assert(kDataTypeOf<Feature> == kFeature && kFeature + 1 == internal::kTypeTraits.size());

const char* Name(DataType type) { return internal::kTypeTraits.at(type).name; }

size_t SizeOf(DataType type) { return internal::kTypeTraits.at(type).size; }

void internal::RejectType(DataType type) {
  Reject("this operation does not take a tensor of {}", Name(type));
}

}  // namespace singa
