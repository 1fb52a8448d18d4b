// singa.h, with what SINGA's own headers declare outside their namespace. A program for SINGA
// includes this in their place.
#pragma once

#include <array>
#include <cmath>
#include <tuple>
#include <vector>

#include "singa-like/singa.h"

// SINGA multiplies matrices on the CPU only with this option, and its programs test for it.
#ifndef USE_CBLAS
#define USE_CBLAS
#endif

using std::tuple;   // NOLINT(misc-unused-using-decls)
using std::vector;  // NOLINT(misc-unused-using-decls)
