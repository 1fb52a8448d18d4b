#include "data/table/samples.h"

#include <utility>

#include "data/table/coded_rows.h"
#include "data/text/texts.h"
#include "io/text_layout.h"

namespace singa {
namespace {

class CodedSamples final : public SampleSource {
 public:
  CodedSamples(CodedRows rows, const TableLayout& layout, const Table& table)
      : rows_(std::move(rows)), numbers_(table.numbers) {
    for (const size_t position : FindInputs(table.Names(), InputNames(layout)))
      cells_.push_back(table.columns[position]);
  }

  size_t size() const override { return numbers_.size(); }
  Shape sample_shape() const override { return {rows_.width()}; }
  std::vector<Tensor> Read(Rows rows) const override { return {rows_.Expand(rows)}; }
  Tensor tensor() const override { return rows_.plain() ? rows_.codes() : Tensor(); }
  size_t NumberOf(size_t row) const override { return numbers_[row]; }
  std::vector<std::string> CellsOf(size_t row) const override {
    std::vector<std::string> cells;
    cells.reserve(cells_.size());
    for (const TextColumn& column : cells_) cells.emplace_back(column[row]);
    return cells;
  }
  uint32_t Checksum() const override { return rows_.Checksum(); }

 private:
  CodedRows rows_;
  std::vector<int32_t> numbers_;
  std::vector<TextColumn> cells_;
};

}  // namespace

std::shared_ptr<const SampleSource> TableSamples(const ModelInfo& info, const Table& table,
                                                 char decimal_mark, const std::string& path) {
  if (HasTextColumn(info.table())) {
    return TextSamples(*Tokenizer::For(info.text()), info.text().context(),
                       TextsOf(info.table(), table), path + ": ", table.numbers);
  }
  return std::make_shared<CodedSamples>(
      CodedRows(std::make_shared<TableCoding>(info.table(), info.preprocessing()), table,
                decimal_mark, path + ": "),
      info.table(), table);
}

}  // namespace singa
