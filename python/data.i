// Samples that are no arrays: tables, sparse matrices and streams of batches.

%constant const char* kValidationTable = kValidationTable;

%shared_ptr(Model)
%shared_ptr(Table)
%nodefaultctor Table;
struct Table {};

%shared_ptr(Feed)
%nodefaultctor Feed;
struct Feed {
  %extend {
    // One batch of all the samples, for each of the net's inputs or for all of them together.
    Tensors read(std::shared_ptr<Net> net) const {
      const Dataset all = Dataset($self->source, {}, "the samples").For(Given(net));
      return all.Read(0, all.size());
    }
    // The same samples with these targets.
    std::shared_ptr<Feed> with_targets(const Tensor& targets) const {
      const auto feed = std::make_shared<Feed>(*$self);
      feed->samples.targets = targets;
      return feed;
    }
    std::shared_ptr<Feed> with_weights(const Tensor& weights) const {
      const auto feed = std::make_shared<Feed>(*$self);
      feed->samples.weights = weights;
      return feed;
    }
  }
};

%{
constexpr const char* kTable = "the table";
constexpr const char* kValidationTable = "the validation table";

std::optional<Feed> FeedIn(const Object& object) {
  if (object.get() == Py_None) return std::nullopt;
  return *SharedIn<Feed>(object, SWIGTYPE_p_std__shared_ptrT_Feed_t, "expected a Feed");
}

// The rows as the model reads those of a file.
Dataset RowsOf(const Table& table, const Model& model, bool with_targets) {
  const NamedTable named(kTable, table);
  SourceConf source;
  source.set_path(kTable);
  return ReadTable({source, model.info(), model.net(), with_targets});
}
%}

%inline %{
// Each column has `numbers` or else `texts`.
std::shared_ptr<Table> new_table(const Strings& names, const Tensors& numbers,
                                 const ColumnsOfText& texts) {
  std::vector<MemoryColumn> columns;
  for (size_t i = 0; i < names.size(); ++i)
    columns.push_back({names[i], numbers.at(i), texts.at(i)});
  return std::make_shared<Table>(TableOfColumns(columns));
}
std::shared_ptr<Feed> feed_of_arrays(const Tensors& inputs) {
  return std::make_shared<Feed>(inputs.size() == 1 ? Samples{inputs[0]}
                                                   : Samples{.inputs = inputs});
}
std::shared_ptr<Feed> feed_of_matrix(const Tensor& starts, const Tensor& columns,
                                     const Tensor& values, size_t width) {
  return std::make_shared<Feed>(Feed{.source = SparseMatrixSamples(starts, columns, values, width)});
}
std::shared_ptr<Feed> feed_of_table(std::shared_ptr<Table> table, std::shared_ptr<Model> model) {
  const auto rows = std::make_shared<Dataset>(RowsOf(Given(table), Given(model), false));
  return std::make_shared<Feed>(Feed{.source = {rows, &rows->source()}});
}
// `next` gives a Feed, or None at the end of a pass.
std::shared_ptr<Feed> feed_of_batches(std::shared_ptr<Feed> first, const Object& next,
                                      size_t batches) {
  const auto feed = std::make_shared<Feed>(Given(first));
  // The caller may fill the same memory with the next batch.
  if (!feed->samples.x.empty()) feed->samples.x = feed->samples.x.Clone();
  for (Tensor& input : feed->samples.inputs) input = input.Clone();
  feed->batches = batches;
  feed->next = [next] {
    const Gil gil;
    return FeedIn(Call(next));
  };
  return feed;
}
// {"info", "width", "columns", "description"}, for a net that takes all of a table's columns.
Object fit_inputs(std::shared_ptr<Table> table, const Strings& categories,
                  const Strings& assignments, const LayerConf& first_layer) {
  const FittedInputs fitted = FitInputsOf(
      Given(table), {.data = kTable, .assignments = assignments, .categories = categories},
      first_layer.columns_conf());
  const Gil gil;
  return Dict({{"info", fitted.info}, {"width", fitted.width}, {"columns", fitted.columns},
               {"description", fitted.description}});
}
// {"job", "choices"}: what init writes and says for a table.
Object draft_for_table(std::shared_ptr<Table> table, const Strings& categories,
                       const Strings& numbers, const Strings& assignments) {
  const NamedTable named(kTable, Given(table));
  const StarterRequest request = {.data = kTable, .assignments = assignments,
                                  .categories = categories, .numbers = numbers};
  const Starter starter = DraftStarter(request);
  const Gil gil;
  return Dict({{"job", JobOfStarter(starter, request)}, {"choices", starter.choices}});
}
// The job that init writes for LIBSVM rows. `counts` has each class's rows; none for a regression.
JobConf draft_for_matrix(size_t rows, size_t width, const Shape& counts,
                         const Strings& assignments) {
  const StarterRequest request = {.data = "the matrix", .assignments = assignments};
  return JobOfStarter(DraftSparseStarter(request, rows, width, counts), request);
}
%}
