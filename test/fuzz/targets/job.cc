// A job file, in which a comment "#set FIELD=VALUE" is a --set. No file that it names is opened.
#include "singa-like/train/job.h"

#include <string>
#include <vector>

#include "fuzz/target.h"
#include "fuzz/targets/nets.h"
#include "job/net.h"

SINGA_FUZZ_TARGET(job, bytes) {
  constexpr std::string_view kMarker = "#set ";
  std::vector<std::string> assignments;
  for (size_t at = 0; (at = bytes.find(kMarker, at)) != std::string_view::npos;) {
    at += kMarker.size();
    assignments.emplace_back(bytes.substr(at, bytes.find('\n', at) - at));
  }
  singa::Job job = singa::Job::Load(singa::fuzz::FileWith(bytes), assignments);
  singa::CheckSettings(job);
  job.Set("device=cpu");
  job.Set("threads=1");
  const singa::Shape given = singa::GivenInputShape(job);
  singa::Net net = singa::BuildNet(job, given.empty() ? singa::Shape{1, 4, 4} : given);
  singa::fuzz::Exercise(net);
}
