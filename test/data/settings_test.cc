// The settings of a job that bear on how its data is read either hold or are refused.
#include <filesystem>
#include <mutex>
#include <set>
#include <thread>

#include "data/array/file.h"
#include "data/run_ahead.h"
#include "data/threads.h"
#include "io/fixtures.h"
#include "job/data.h"
#include "singa-like/train/train.h"
#include "support/images.h"

namespace singa::test {
namespace {

class DataSettings : public testing::Test {
 protected:
  DataSettings() {
    for (const std::string name : {"cat", "dog"}) {
      std::filesystem::create_directories(dir_ / ("images/" + name));
      dir_.Write("images/" + name + "/a.png", PngOf(Speckles(1, {2, 2})));
    }
    WriteNpy(dir_ / "x.npy", Counting({2, 4}));
    WriteNpy(dir_ / "y.npy", Counting({2}));
    dir_.Write("rows.svm", "0 1:1\n1 4:1\n");
  }
  Job JobOf(const std::string& text) const {
    return Job::Load(
        dir_.Write("job.prototxt", text + " layer { type: 'dense' dense_conf { num_output: 1 } }"));
  }

  TempDir dir_;
};

TEST_F(DataSettings, ThoseWithoutAUseAreRefused) {
  const auto refusal = [&](const std::string& data) {
    return Rejection([&] { Train(JobOf("loss { type: 'mse' } data { " + data + " }")); });
  };
  const std::string arrays = "train { path: 'x.npy' labels: 'y.npy' } ";
  EXPECT_THAT(refusal(arrays + "test { path: 'rows.svm' } libsvm { index_base: 0 }"),
              HasSubstr("libsvm is for LIBSVM rows, but the training data is an array"));
  EXPECT_THAT(refusal("train { path: 'rows.svm' } test { path: 'images' } resize: 'pad'"),
              HasSubstr("resize is for images"));
  EXPECT_THAT(refusal(arrays + "resize: 'pad'"), HasSubstr("data.resize has no use"));
  EXPECT_THAT(refusal(arrays + "class_name: ['a', 'b']"), HasSubstr("no effect on a regression"));
}

TEST_F(DataSettings, ThreadsReachTheImages) {
  const Job job = JobOf("threads: 7 data { train { path: 'images' } }");
  EXPECT_EQ(LoadTrainingSet(job).samples.source().threads(), 7);
}

TEST(ReadingThreads, AreNoMoreThanAskedFor) {
  for (const size_t threads : {1, 3}) {
    std::mutex mutex;
    size_t busy = 0;
    size_t most = 0;
    std::set<std::thread::id> workers;
    const auto work = [&](size_t i) {
      std::unique_lock lock(mutex);
      most = std::max(most, ++busy);
      workers.insert(std::this_thread::get_id());
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
      --busy;
      return i;
    };
    ForEachOnThreads(100, threads, work);
    EXPECT_LE(workers.size(), threads);
    RunAhead<size_t> ahead(100, threads, work);
    for (size_t i = 0; i < 100; ++i) EXPECT_EQ(ahead.Get(i), i);
    EXPECT_LE(most, threads);
    if (threads == 1) {
      EXPECT_THAT(workers, ElementsAre(std::this_thread::get_id()));
    }
  }
}

}  // namespace
}  // namespace singa::test
