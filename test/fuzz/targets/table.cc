// Surveys a table, fits it with its last column as the target, and reads it by what was fitted.
#include "data/formats.h"
#include "data/table/survey.h"
#include "fuzz/target.h"
#include "fuzz/targets/data_checks.h"
#include "io/table_layout.h"

namespace singa::fuzz {
namespace {

/// Columns with these names bring the settings into play.
void SetByColumnNames(const TableSurvey& survey, DataConf* conf) {
  for (const ColumnSurvey& column : survey.columns) {
    if (column.name == "code") conf->mutable_table()->add_category_column(column.name);
    if (column.name == "skip") conf->add_ignore_column(column.name);
    if (column.name == "gaps") conf->mutable_table()->add_missing("n/a");
    if (column.name == "gaps") conf->mutable_table()->set_mark_missing(true);
    if (column.name == "cost") conf->mutable_table()->add_amount_column(column.name);
    if (column.name.starts_with("when")) conf->mutable_table()->add_date_column(column.name);
    if (column.name == "shop") conf->mutable_table()->add_embedded_column(column.name);
    if (column.name == "note") conf->mutable_table()->add_word_column(column.name);
    if (column.name == "weight") conf->mutable_table()->set_weight_column(column.name);
    if (column.name == "tags") conf->mutable_table()->set_label_separator("|");
    if (column.name == "wild") conf->mutable_table()->set_bound_outliers(true);
    if (column.name == "split") conf->set_validation_fraction(0.3);
    if (column.name == "also" && conf->has_target()) {
      conf->add_targets(column.name);
      conf->add_targets(conf->target());
      conf->clear_target();
    }
    if (column.name == "comma") conf->mutable_table()->set_decimal_mark(",");
  }
}

void CheckTable(std::string_view bytes) {
  DataConf conf;
  conf.mutable_train()->set_path(FileWith(bytes));
  const TableSurvey survey = SurveyTable(conf);
  const ColumnSurvey& target = survey.columns.back();
  conf.set_target(target.name);
  SetByColumnNames(survey, &conf);
  const bool classifies = target.kind != ColumnSurvey::kNumber || target.distinct <= 3;
  const FittedData fitted = FitTable({conf, {}, classifies, 0});
  const TableLayout& layout = fitted.info.table();
  Expect(SampleWidth(layout) == Product(fitted.samples.sample_shape()), "the layout fits");
  const std::vector<double> values = FirstValues(fitted.samples);

  // What `eval` and `predict` make of the training file is what training made of it.
  const Net net(fitted.samples.sample_shape());
  const Dataset again = ReadTable({conf.train(), fitted.info, net, true});
  Expect(FirstValues(again) == values, "the same samples");
  Expect(again.targets().ToVector<double>() == fitted.samples.targets().ToVector<double>(),
         "the same targets");
}

}  // namespace
}  // namespace singa::fuzz

SINGA_FUZZ_TARGET(table, bytes) { singa::fuzz::CheckTable(bytes); }
