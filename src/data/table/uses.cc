#include "data/table/uses.h"

#include <algorithm>

#include "data/table/table.h"
#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {

ColumnUses::ColumnUses(const DataConf& conf, const std::vector<std::string>& names)
    : of(names.size()) {
  const auto find = [&](const char* setting, const auto& wanted) {
    return At(setting, [&] { return FindColumns(names, {wanted.begin(), wanted.end()}); });
  };
  Require(!conf.has_target() || conf.targets().empty(),
          "data.target and data.targets both name what to predict; keep one");
  const char* const target_setting = conf.targets().empty() ? "data.target" : "data.targets";
  if (!conf.target().empty()) targets = find(target_setting, std::vector{conf.target()});
  for (const size_t i : find(target_setting, conf.targets())) {
    Require(std::ranges::count(targets, i) == 0, "data.targets has {} twice", InQuotes(names[i]));
    targets.push_back(i);
  }

  std::vector<const char*> settings(names.size());
  const auto assign = [&](const char* setting, const auto& wanted, ColumnUse use) {
    for (const size_t i : find(setting, wanted)) {
      const bool suits_targets = use == ColumnUse::kCategory || use == ColumnUse::kAmount;
      const bool target = !suits_targets && std::ranges::count(targets, i) > 0;
      const bool refines = of[i] == ColumnUse::kCategory && use == ColumnUse::kEmbedded;
      Require(!target && (of[i] == ColumnUse::kUndecided || of[i] == use || refines),
              "column {} is in {} and in {}; remove it from one", InQuotes(names[i]), setting,
              target || settings[i] == nullptr ? target_setting : settings[i]);
      of[i] = use;
      settings[i] = setting;
    }
  };
  const TableConf& table = conf.table();
  assign("data.table.category_column", table.category_column(), ColumnUse::kCategory);
  assign("data.table.embedded_column", table.embedded_column(), ColumnUse::kEmbedded);
  assign("data.table.amount_column", table.amount_column(), ColumnUse::kAmount);
  assign("data.table.date_column", table.date_column(), ColumnUse::kDate);
  assign("data.table.word_column", table.word_column(), ColumnUse::kWords);
  if (table.has_weight_column())
    assign("data.table.weight_column", std::vector{table.weight_column()}, ColumnUse::kWeight);
  assign("data.ignore_column", conf.ignore_column(), ColumnUse::kIgnored);
  if (table.has_text_column())
    assign("data.table.text_column", std::vector{table.text_column()}, ColumnUse::kTokens);
}

}  // namespace singa
