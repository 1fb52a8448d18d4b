#pragma once

#include <string>

#include "core/device/backend.h"
#include "core/device/cpu/team.h"

namespace singa::cpu {

struct SampleKernels;

/// The half of the CPU's back end that is the same on every instruction set: memory, and what is
/// not worth vector code. kernels/backend-inl.h has the other half.
class HostBackend : public Backend {
 public:
  HostBackend(const DeviceOptions& options, std::string instruction_set);

  const std::string& name() const override { return name_; }
  std::string description() const override;
  bool is_host() const override { return true; }
  size_t available_bytes() override;

  void* Allocate(size_t bytes) override;
  void Free(void* memory, size_t bytes) noexcept override;
  void NoteLent(void* memory, size_t bytes) override;
  void NoteReturned(void* memory, size_t bytes) noexcept override;
  void Upload(const void* host, void* memory, size_t bytes) override;
  void Download(const void* memory, void* host, size_t bytes) override;
  void Synchronize() override {}
  void ForEachAlone(size_t count, const std::function<void(size_t)>& work) override;
  size_t cores() const override { return team_.threads(); }

  void Random(Distribution distribution, double a, double b, const RandomKey& key, uint64_t first,
              Tensor& out) override;
  void Gather(const Tensor& x, const Tensor& indices, Tensor& out) override;
  void Scatter(const Tensor& values, const Tensor& indices, bool add, Tensor& out) override;
  void SortRows(const Tensor& x, bool descending, Tensor& places) override;
  void CumSum(const Tensor& x, Tensor& out) override;
  void Tally(const Tensor& losses, const Tensor& hits, const Tensor& counted,
             Tensor& totals) override;

  virtual SampleKernels sample_kernels() const = 0;

 protected:
  Team team_;
  bool winograd_;

 private:
  std::string name_ = "cpu";
  std::string instruction_set_;
};

/// The back end for the widest instruction set that the processor has and ONEDNN_MAX_CPU_ISA
/// allows.
std::shared_ptr<Backend> NewBackend(const DeviceOptions& options);

/// Memory for one call: `count` values of T for each of `parts`, on cache lines of their own.
template <class T>
class Scratch {
 public:
  Scratch(const Tensor& beside, size_t count, size_t parts = 1)
      : stride_(RoundUp(count * sizeof(T), 128)),
        memory_(Tensor::Uninitialized({parts, stride_}, beside.device(), kUChar)),
        first_(Out<uint8_t>(memory_)) {}

  T* operator[](size_t part) const { return reinterpret_cast<T*>(first_ + part * stride_); }

 private:
  size_t stride_;
  Tensor memory_;
  uint8_t* first_;
};

}  // namespace singa::cpu
