// One launch updates all parameters. Their table travels as the kernel's argument, so a recorded
// step needs no memory for it.
#include <new>

#include "core/device/cuda/kernel.h"

namespace singa::cuda {
namespace {

constexpr size_t kBlockValues = 2048;
constexpr size_t kTableRows = 256;  // An argument may have 32 KiB since CUDA 12.1.

template <class T>
struct TableRow {
  T* value;
  const T* gradient;
  T* state[kMaxStates];
  size_t size;
  double rate, decay, gradient_scale;
  uint32_t first_block;
  bool packable;
};

template <class T>
struct Table {
  __device__ const TableRow<T>& RowOfBlock() const {
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
      const size_t middle = (low + high) / 2;
      (rows[middle].first_block <= blockIdx.x ? low : high) = middle;
    }
    return rows[low];
  }

  TableRow<T> rows[kTableRows];
  size_t count;
};

template <int kWidth, UpdateRule kRule, class T>
__device__ void UpdateBlock(const Updater<kRule, T>& updater, const TableRow<T>& row) {
  constexpr int kStates = StateCount(kRule);
  const size_t begin = (blockIdx.x - row.first_block) * kBlockValues;
  for (size_t i = begin + threadIdx.x * kWidth; i < begin + kBlockValues && i < row.size;
       i += kBlockThreads * kWidth) {
    auto w = Pack<T, kWidth>::Load(row.value + i);
    const auto g = Pack<T, kWidth>::Load(row.gradient + i);
    Pack<T, kWidth> kept[kMaxStates] = {};
    for (int s = 0; s < kStates; ++s) kept[s] = Pack<T, kWidth>::Load(row.state[s] + i);
    for (int k = 0; k < kWidth; ++k) {
      T state[kMaxStates];
      for (int s = 0; s < kMaxStates; ++s) state[s] = kept[s][k];
      w[k] = updater(w[k], g[k], state);
      for (int s = 0; s < kStates; ++s) kept[s][k] = state[s];
    }
    w.Store(row.value + i);
    for (int s = 0; s < kStates; ++s) kept[s].Store(row.state[s] + i);
  }
}

template <UpdateRule kRule, class T>
SINGA_KERNEL UpdateKernel(SINGA_LARGE_ARGUMENT(Table<T>) table, UpdateSettings settings,
                          const double* clock, const double* halted) {
  if (halted != nullptr && *halted != 0) return;
  const TableRow<T>& row = table.RowOfBlock();
  // Its powers in float64 are worked out once for the block.
  __shared__ T storage[sizeof(Updater<kRule, T>) / sizeof(T)];
  if (threadIdx.x == 0) {
    new (storage) Updater<kRule, T>(settings, clock != nullptr ? clock[kClockStep] : 1,
                                    (clock != nullptr ? clock[kClockRate] : 1) * row.rate,
                                    row.decay, row.gradient_scale);
  }
  __syncthreads();
  const auto updater = *reinterpret_cast<const Updater<kRule, T>*>(storage);
  row.packable ? UpdateBlock<kWidest<T>>(updater, row) : UpdateBlock<1>(updater, row);
}

// Returns the blocks that it needs.
template <class T>
size_t FillTable(std::span<UpdateItem> items, Table<T>* table) {
  size_t blocks = 0;
  for (UpdateItem& item : items) {
    TableRow<T>& row = table->rows[table->count++];
    row = {Out<T>(item.value),
           In<T>(item.gradient),
           {},
           item.value.Size(),
           item.rate,
           item.decay,
           item.gradient_scale,
           static_cast<uint32_t>(blocks),
           false};
    for (int s = 0; s < kMaxStates; ++s) row.state[s] = Out<T>(item.state[s]);
    row.packable =
        Packable<T>(row.size, {row.value, row.gradient, row.state[0], row.state[1], row.state[2]});
    blocks += DivideUp(row.size, kBlockValues);
  }
  return blocks;
}

}  // namespace

void CudaBackend::Update(const UpdateSettings& settings, std::span<UpdateItem> items,
                         const Tensor& clock, const Tensor& halted) {
  VisitFloating(items[0].value.data_type(), [&]<class T>(T) {
    for (size_t first = 0; first < items.size(); first += kTableRows) {
      Table<T> table = {};
      const size_t blocks =
          FillTable(items.subspan(first, std::min(kTableRows, items.size() - first)), &table);
      VisitEnum<kLastUpdateRule>(settings.rule, [&]<UpdateRule kRule>() {
        Launch(*this, UpdateKernel<kRule, T>, {blocks}, table, settings, In<double>(clock),
               In<double>(halted));
      });
    }
  });
}

}  // namespace singa::cuda
