// The runtime's calls for devices, streams, events, launches and graphs.
#include <cstring>
#include <memory>
#include <thread>
#include <utility>

#include "gpu_threads.h"
#include "stream.h"

using namespace singa::standin;

struct CUevent_st : Resource {
  Stream* stream = nullptr;
  uint64_t position = 0;
  Work wait = [] {};
};
struct CUgraph_st : Resource {
  std::shared_ptr<const std::vector<Work>> work;
};
struct CUgraphExec_st : CUgraph_st {};

namespace {

template <class IsDone>
cudaError_t Query(const IsDone& is_done) {
  Enter<cudaError_t>();
  std::unique_lock lock(machine_mutex, std::defer_lock);
  while (!lock.try_lock()) {
    if (Stream::IsStalled()) return last_error = cudaErrorNotReady;
    std::this_thread::yield();
  }
  return RuntimeCall([&] {
    if (Stream::SpoilCapture()) return cudaErrorStreamCaptureUnsupported;
    return is_done() ? cudaSuccess : cudaErrorNotReady;
  });
}

}  // namespace

Machine* SingaStandInMachine() { return &machine; }

cudaError_t cudaGetLastError() {
  Enter<cudaError_t>();
  return std::exchange(last_error, cudaSuccess);
}

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaErrorUnknown:
      return "unknown error";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInvalidConfiguration:
      return "invalid configuration argument";
    case cudaErrorInvalidResourceHandle:
      return "invalid resource handle";
    case cudaErrorStreamCaptureUnsupported:
      return "not permitted while capturing";
    case cudaErrorStreamCaptureInvalidated:
      return "the capture has failed";
    default:
      return "invalid argument";
  }
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = machine.settings.driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return RuntimeCall([&] {
    if (machine.settings.driver_version / 1000 < CUDART_VERSION / 1000)
      return cudaErrorInsufficientDriver;
    if (machine.settings.gpus == 0) return cudaErrorNoDevice;
    *count = machine.settings.gpus;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
  return RuntimeCall([&] {
    if (index < 0 || index >= machine.settings.gpus) return cudaErrorInvalidDevice;
    *properties = {};
    std::strcpy(properties->name, "stand-in GPU");
    properties->uuid.bytes[15] = static_cast<char>(0xA0 + index);
    properties->major = machine.settings.major;
    properties->multiProcessorCount = machine.settings.multiprocessors;
    properties->totalGlobalMem = machine.settings.memory_bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* index) {
  Enter<cudaError_t>();
  *index = current_gpu;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) {
  Enter<cudaError_t>();
  if (index < 0 || index >= machine.settings.gpus) return last_error = cudaErrorInvalidDevice;
  current_gpu = index;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/, const void* /*kernel*/) {
  return RuntimeCall(
      [] { return machine.settings.has_kernels ? cudaSuccess : cudaErrorNoKernelImageForDevice; });
}

// Kernels differ in what fits, so nothing may rely on one figure.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t /*shared_bytes*/) {
  return RuntimeCall([&] {
    if (threads <= 0 || threads > 1024) return cudaErrorInvalidValue;
    *blocks = 2 + static_cast<int>(reinterpret_cast<uintptr_t>(kernel) % 4096 % 3);
    return cudaSuccess;
  });
}

void singa::standin::QueueKernel(dim3 grid, dim3 block, cudaStream_t stream, Work kernel) {
  RuntimeCall([&] {
    const size_t threads = size_t{block.x} * block.y * block.z;
    if (threads == 0 || threads > 1024 || grid.x == 0 || grid.x > INT32_MAX || grid.y == 0 ||
        grid.y > UINT16_MAX || grid.z == 0 || grid.z > UINT16_MAX) {
      return cudaErrorInvalidConfiguration;
    }
    ++machine.counts.launches;
    return Stream::Of(stream)->Add([=, body = std::move(kernel)] { RunKernel(grid, block, body); });
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return RuntimeCall([&] {
    *stream = reinterpret_cast<cudaStream_t>(new Stream);
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  return RuntimeCall([&] {
    *lowest = 0;
    *highest = -5;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  Destroy(Stream::Of(stream));
  return cudaSuccess;
}

// An error that a wait reports is that of work which is over.
cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  const std::scoped_lock lock(machine_mutex);
  Stream& stream = *Stream::Of(handle);
  if (stream.capturing()) {
    Stream::SpoilCapture();
    return last_error = cudaErrorStreamCaptureUnsupported;
  }
  stream.RunUntil(stream.position());
  return RuntimeCall([] { return cudaSuccess; });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  Stream& stream = *Stream::Of(handle);
  return Query([&] { return stream.TryAdvance(stream.position()); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return Query(
      [&] { return event->stream == nullptr || event->stream->TryAdvance(event->position); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return RuntimeCall([&] {
    *event = new CUevent_st;
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  Destroy(event);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return RuntimeCall([&] {
    event->stream = Stream::Of(stream);
    event->position = event->stream->position();
    event->wait = event->stream->Awaited();
    return cudaSuccess;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return RuntimeCall([&] { return Stream::Of(stream)->Add(event->wait); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return RuntimeCall([&] {
    if (Stream::SpoilCapture()) return cudaErrorStreamCaptureUnsupported;
    if (event->stream != nullptr) event->stream->RunUntil(event->position);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return RuntimeCall([&] {
    if (stream == nullptr || Stream::Of(stream)->capturing()) return cudaErrorIllegalState;
    Stream::Of(stream)->BeginCapture();
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::scoped_lock lock(machine_mutex);
  auto work = Stream::Of(stream)->EndCapture();
  *graph = nullptr;
  return RuntimeCall([&] {
    if (!work) return cudaErrorStreamCaptureInvalidated;
    *graph = new CUgraph_st;
    (*graph)->work = std::make_shared<const std::vector<Work>>(std::move(*work));
    ++machine.counts.captures;
    return cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  Destroy(graph);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return RuntimeCall([&] {
    *executable = new CUgraphExec_st;
    (*executable)->work = graph->work;
    return cudaSuccess;
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  Destroy(executable);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return RuntimeCall([&] {
    ++machine.counts.graph_launches;
    return Stream::Of(stream)->Add([all = executable->work] {
      for (const Work& work : *all) work();
    });
  });
}
