#include "fuzz/targets/data_checks.h"

#include <algorithm>
#include <cmath>

#include "data/array/file.h"
#include "data/formats.h"
#include "fuzz/target.h"
#include "support/gzip.h"

namespace singa::fuzz {

void CheckArrayFile(std::string_view bytes) {
  SourceConf source;
  source.set_path(FileWith(bytes));
  FormatOf(source);
  const Tensor array = ReadArray(source.path());
  const auto same = [&](const Tensor& other) {
    return other.shape() == array.shape() && other.data_type() == array.data_type() &&
           ExtendChecksum(0, other) == ExtendChecksum(0, array);
  };
  if (array.Size() > 10'000) return;
  if (!bytes.starts_with("\x1f\x8b")) {
    Expect(same(ReadArray(FileWith(test::Gzip(bytes)))), "gzip changes no array");
  }
  WriteNpy(source.path(), array);
  Expect(same(ReadArray(source.path())), "an array that is written is read back");

  const Dataset set(array, {});
  FirstValues(set);
  const Preprocessing fitted = set.FitStandardization();
  for (const double deviation : fitted.std()) Expect(deviation > 0, "std is above 0");
}

std::vector<double> FirstValues(const Dataset& set) {
  const size_t count = std::min<size_t>(set.size(), 16);
  const Tensor samples = set.Read(0, count).at(0);
  Expect(samples.shape() == WithBatch(count, set.sample_shape()), "samples have their shape");
  std::vector<double> values = samples.ToVector<double>();
  Expect(std::ranges::all_of(values, [](double x) { return std::isfinite(x); }),
         "samples are finite");
  return values;
}

}  // namespace singa::fuzz
