#include "fuzz/target.h"
#include "fuzz/targets/data_checks.h"

SINGA_FUZZ_TARGET(npy, bytes) { singa::fuzz::CheckArrayFile(bytes); }
