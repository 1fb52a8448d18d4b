// A fiber runs one of a block's threads after another. Only a thread that has to wait keeps its
// fiber, so a kernel without barriers needs just one.
#include "gpu_threads.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

// The sanitizers know nothing of these stacks, and would only slow the switching.
#define SINGA_UNCHECKED __attribute__((no_sanitize("address", "undefined")))

namespace singa::standin {
namespace {

constexpr unsigned kMaxThreads = 1024;
constexpr unsigned kLanes = 32;

struct Fiber {
  void* resume_at[5];  // As __builtin_setjmp wants it.
  bool started;
  Fiber* next_idle;
  alignas(16) char stack[size_t{128} << 10];
};

struct Thread {
  uint3 index;
  Fiber* fiber;  // Null until it starts.
  // Shuffles take turns with two places, as a lane may be one shuffle ahead of another.
  double offered[2];
  unsigned shuffles;
};

// All of this is under the stand-ins' one lock.
Thread threads[kMaxThreads];
unsigned thread_count, unfinished, current;
unsigned ready[kMaxThreads], ready_count;
unsigned at_barrier, at_shuffle[kMaxThreads / kLanes];
const std::function<void()>* body;

Fiber host;
Fiber fibers[kMaxThreads];
unsigned fibers_made;
Fiber* idle;
uint64_t random_state = 1;

void RunThreads();

// swapcontext would make a system call at each switch, so a context only starts a fiber.
[[gnu::noinline]] SINGA_UNCHECKED void Resume(Fiber* fiber) {
  if (fiber->started) __builtin_longjmp(fiber->resume_at, 1);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber->stack, 0, sizeof(fiber->stack)};
  makecontext(&context, RunThreads, 0);
  setcontext(&context);
}

[[gnu::noinline]] SINGA_UNCHECKED void Switch(Fiber* from, Fiber* to) {
  if (from == to) return;
  from->started = true;
  if (__builtin_setjmp(from->resume_at) == 0) Resume(to);
}

// Makes a random ready thread the current one, and returns the fiber that is to run it.
SINGA_UNCHECKED Fiber* Pick() {
  if (unfinished == 0) return &host;
  if (ready_count == 0) {
    std::fprintf(stderr, "stand-in: %u threads wait for others that never come\n", unfinished);
    std::abort();
  }
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  unsigned& place = ready[(random_state >> 32) * ready_count >> 32];
  current = place;
  place = ready[--ready_count];
  Thread& thread = threads[current];
  threadIdx = thread.index;
  if (thread.fiber == nullptr) {
    thread.fiber = idle != nullptr ? idle : &fibers[fibers_made++];
    idle = thread.fiber->next_idle;
  }
  return thread.fiber;
}

SINGA_UNCHECKED void RunThreads() {
  while (true) {
    (*body)();
    --unfinished;
    Fiber* const self = threads[current].fiber;
    self->next_idle = idle;
    idle = self;
    Switch(self, Pick());
  }
}

// Holds the current thread until all `count` threads from `first` on have come.
SINGA_UNCHECKED void Meet(unsigned* arrived, unsigned first, unsigned count) {
  if (++*arrived == count) {
    *arrived = 0;
    for (unsigned i = first; i < first + count; ++i) ready[ready_count++] = i;
  }
  Fiber* const self = threads[current].fiber;
  Switch(self, Pick());
}

SINGA_UNCHECKED void RunBlock() {
  thread_count = 0;
  for (unsigned z = 0; z < blockDim.z; ++z) {
    for (unsigned y = 0; y < blockDim.y; ++y) {
      for (unsigned x = 0; x < blockDim.x; ++x, ++thread_count) {
        threads[thread_count] = {{x, y, z}, nullptr, {}, 0};
        ready[thread_count] = thread_count;
      }
    }
  }
  ready_count = unfinished = thread_count;
  Switch(&host, Pick());
}

}  // namespace

void RunKernel(dim3 grid, dim3 block, const std::function<void()>& kernel) {
  gridDim = grid;
  blockDim = block;
  body = &kernel;
  std::vector<unsigned> order(size_t{grid.x} * grid.y * grid.z);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::minstd_rand(random_state));
  for (const unsigned i : order) {
    blockIdx = {i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y};
    RunBlock();
  }
}

SINGA_UNCHECKED void WaitForBlock() { Meet(&at_barrier, 0, thread_count); }

SINGA_UNCHECKED double SwapInWarp(double value, int mask) {
  const unsigned self = current;
  const unsigned turn = threads[self].shuffles++ % 2;
  threads[self].offered[turn] = value;
  Meet(&at_shuffle[self / kLanes], self / kLanes * kLanes, kLanes);
  return threads[self ^ mask].offered[turn];
}

}  // namespace singa::standin
