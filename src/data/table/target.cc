#include "data/table/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "data/table/column.h"
#include "data/table/numbers.h"
#include "data/table/vocabulary.h"
#include "io/text.h"

namespace singa {
namespace {

/// One word among numbers is a slip, which would also put the class 10 before the class 2.
void RejectStrayClass(const Table& table, const TextColumn& column, const Categories& classes) {
  const auto is_word = [](const std::string& name) { return !ParseNumber(name); };
  if (classes.names.size() < 3 || std::ranges::count_if(classes.names, is_word) != 1) return;
  const auto code = std::ranges::find_if(classes.names, is_word) - classes.names.begin();
  if (std::ranges::count(classes.codes, code) > 1) return;
  const size_t row = std::ranges::find(classes.codes, code) - classes.codes.begin();
  Reject(
      "{}: expected a number, as in all other rows, got {}; correct it, or list the column in "
      "data.table.category_column if that is a class",
      table.Place(row, column), InQuotes(column[row]));
}

}  // namespace

std::vector<std::string> FindClasses(const Table& table, const TextColumn& column,
                                     const MissingWords& missing, bool declared,
                                     const std::string& path) {
  constexpr size_t kFewClasses = 20;
  Categories classes(column, missing, declared);
  const size_t count = classes.names.size();
  Require(count > 1, "the target {} is {} in every row; classes need at least two values",
          InQuotes(column.name), InQuotes(classes.names.front()));
  if (!declared) RejectStrayClass(table, column, classes);
  const auto fraction = [](const std::string& name) { return name.find('.') != std::string::npos; };
  const bool measured = classes.all_numbers && std::ranges::any_of(classes.names, fraction);
  Require(declared || count <= kFewClasses || (2 * count <= column.size() && !measured),
          "the target {} has {} different values in {} rows, which do not look like classes; {}, "
          "or list it in data.table.category_column if they are",
          InQuotes(column.name), count, column.size(),
          classes.all_numbers ? "use the loss \"mse\" to predict a number" : "name another column");
  classes.WarnOfSpellings(fmt::format("{}: the target {}", path, InQuotes(column.name)));
  return std::move(classes.names);
}

Tensor ReadClasses(const Table& table, const TextColumn& column,
                   const std::vector<std::string>& classes, bool numbered, bool as_text) {
  const auto is_number = [](std::string_view text) { return CategoryNumber(text).has_value(); };
  bool positions = numbered || std::ranges::none_of(classes, is_number);
  for (size_t row = 0; positions && row < table.rows(); ++row) positions = is_number(column[row]);

  const Vocabulary vocabulary(classes, as_text);
  std::vector<int32_t> labels(table.rows());
  for (size_t row = 0; row < labels.size(); ++row) {
    const std::string_view cell = column[row];
    if (positions) {
      const double label = *CategoryNumber(cell);
      if (label != std::floor(label) || label < 0 || label >= static_cast<double>(classes.size())) {
        Reject("{}: unknown class {}; the classes {} are numbered 0 to {}",
               table.Place(row, column), InQuotes(cell), ListNames(classes), classes.size() - 1);
      }
      labels[row] = static_cast<int32_t>(label);
    } else if (const auto label = vocabulary.Find(cell)) {
      labels[row] = static_cast<int32_t>(*label);
    } else {
      Reject("{}: unknown class {}; {}", table.Place(row, column), InQuotes(cell),
             SuggestName(cell, classes));
    }
  }
  return Tensor::From({labels.size()}, labels);
}

Tensor ReadTargetValues(const Table& table, const TextColumn& column, char decimal_mark,
                        const MissingWords& missing) {
  return Tensor::From({table.rows(), 1},
                      ReadNumbers(table, column, decimal_mark, missing,
                                  "correct it, or train with a classification loss if the target "
                                  "holds classes"));
}

std::vector<size_t> CountClasses(size_t classes, const Tensor& labels) {
  std::vector<size_t> counts(classes);
  const std::vector<int32_t> all = labels.ToVector<int32_t>();
  for (size_t i = 0; i < all.size(); ++i) {
    if (labels.nDim() == 1) ++counts.at(all[i]);
    if (labels.nDim() > 1) counts[i % classes] += all[i];
  }
  return counts;
}

std::string DescribeClasses(const std::vector<std::string>& classes, const Tensor& labels) {
  const std::vector<size_t> counts = CountClasses(classes.size(), labels);
  std::string text =
      fmt::format("{} {}:", classes.size(), labels.nDim() > 1 ? "labels" : "classes");
  constexpr size_t kMaxListed = 100;
  for (size_t i = 0; i < classes.size(); ++i) {
    if (i == kMaxListed) return text + fmt::format(" and {} more", classes.size() - i);
    text += fmt::format("{} {} ({})", i > 0 ? "," : "", Excerpt(classes[i]), counts[i]);
  }
  return text;
}

}  // namespace singa
