// Trained models, and training.

enum class OutputKind { kValues, kClasses, kLabels, kMasks };
%constant double kLabelThreshold = kLabelThreshold;

%{
std::vector<int32_t> IdsIn(const Tensor& ids) {
  Require(ids.nDim() == 1, "expected one row of ids, got the shape {}", ids.shape());
  return At("the row of ids", [&] { return AsExactly(ids, kInt); }).ToVector<int32_t>();
}
%}

%nodefaultctor Model;
class Model {
 public:
  Tensor Predict(const Tensors& inputs, const std::string& layer) const;
  Tensor Probabilities(const Tensors& inputs) const;
  Tensor Segment(const Tensors& inputs) const;
  Metrics Evaluate(const Tensors& inputs, const Tensor& targets) const;
  Tensor SamplesFromRows(const TableRows& rows) const;
  Tensor Embed(const Tensor& samples) const;
  const ModelInfo& info() const;
  %extend {
    Tensor sample_from_image(const Bytes& bytes) const {
      return $self->SampleFromImage(bytes.value);
    }
    // Only its const members may be called.
    std::shared_ptr<Net> net() const {
      return {std::make_shared<Model>(*$self), const_cast<Net*>(&$self->net())};
    }
    // {"names", "outputs"} for the samples of a file or folder. A name is a path or a row's number.
    Object predict_source(const SourceConf& source, const DataConf& conf,
                          const std::string& layer) const {
      const std::vector<Dataset> sets = ReadInputs({source}, *$self, conf);
      const Tensor outputs = PredictAll(*$self, sets, layer);
      const Gil gil;
      std::vector<Object> names;
      for (const Dataset& set : sets) {
        for (const int32_t row : set.rows()) {
          const std::string file = set.source().FileOf(row);
          names.push_back(file.empty() ? ToPython(set.source().NumberOf(row)) : ToPython(file));
        }
      }
      return Dict({{"names", names}, {"outputs", outputs}});
    }
    Tensor predict_feed(std::shared_ptr<Feed> feed, const std::string& layer) const {
      const Dataset all = Dataset(Given(feed).source, {}, "the samples").For($self->net());
      return PredictAll(*$self, {&all, 1}, layer);
    }
    Metrics evaluate_feed(std::shared_ptr<Feed> feed) const {
      return EvaluateFeed(*$self, Given(feed));
    }
    // A list of {"name", "values"}.
    Object run(const Strings& names, const Tensors& values) const {
      Model::Named inputs;
      for (size_t i = 0; i < names.size(); ++i) inputs[names[i]] = values.at(i);
      const Model::Named outputs = $self->Run(inputs);
      const Gil gil;
      std::vector<Object> rows;
      for (const auto& [name, y] : outputs) rows.push_back(Dict({{"name", name}, {"values", y}}));
      return ToPython(rows);
    }
    Tensor masks_of(const Tensor& outputs) const { return ReadMasks($self->net(), outputs).ToHost(); }
    Tensor probabilities_of(const Tensor& outputs) const {
      return ProbabilitiesOf($self->net(), $self->info(), outputs).ToHost();
    }
    // A text may hold any character, so it comes as UTF-8.
    Tensor samples_from_texts(const ManyBytes& texts) const {
      Strings strings;
      for (const Bytes& text : texts) strings.push_back(text.value);
      return $self->SamplesFromTexts(strings);
    }
    Tensor tokenize(const Bytes& text) const {
      const std::vector<int32_t> ids = $self->Tokenize(text.value);
      return Tensor::From({ids.size()}, ids);
    }
    std::string detokenize(const Tensor& ids) const { return $self->Detokenize(IdsIn(ids)); }
    OutputKind output_kind() const { return OutputKindOf($self->net(), $self->info()); }
    Metrics evaluate_table(std::shared_ptr<Table> table) const {
      return singa::Evaluate(*$self, RowsOf(Given(table), *$self, true).For($self->net()));
    }
    Metrics evaluate_source(const SourceConf& source, const DataConf& conf) const {
      return singa::Evaluate(*$self, ReadData({source, $self->info(), $self->net(), true, conf}));
    }
  }
};

%{
std::shared_ptr<Model> Shared(Model model) { return std::make_shared<Model>(std::move(model)); }
%}

%inline %{
std::shared_ptr<Model> snapshot(std::shared_ptr<Net> net, const ModelInfo& info) {
  return Shared(Model::Snapshot(Given(net), info));
}
std::shared_ptr<Model> quantize(std::shared_ptr<Model> model, const Tensors& calibration) {
  return Shared(model->Quantize(calibration));
}
// A copy that computes in float64.
std::shared_ptr<Model> widened(std::shared_ptr<Model> model) {
  const Net& narrow = Given(model).net();
  Net wide(narrow.conf(), {.device = narrow.device(), .data_type = kFloat64});
  const std::vector<NetParam> values = narrow.params();
  for (size_t i = 0; NetParam& param : wide.params()) param.value.CopyData(values.at(i++).value);
  wide.Compile(nullptr, CreateLoss(narrow.loss()->conf()));
  return Shared(Model::Of(std::move(wide), model->info()));
}
// The position of each of `wanted` among `names`.
Shape find_columns(const Strings& names, const Strings& wanted) {
  return FindColumns(names, wanted);
}
// The same for categories or classes, with None for a text that is none of them.
Object find_names(const Strings& names, const Strings& texts) {
  const Vocabulary vocabulary(names);
  std::vector<std::optional<size_t>> positions;
  for (const std::string& text : texts) positions.push_back(vocabulary.Find(text));
  const Gil gil;
  return ToPython(positions);
}
// Keep the net for as long as the view.
std::shared_ptr<Model> view(std::shared_ptr<Net> net, const ModelInfo& info) {
  return Shared(Model::View(Given(net), info));
}
%}

%shared_ptr(TokenStream)
%nodefaultctor TokenStream;
class TokenStream {
 public:
  %extend {
    // -1 at the end.
    int next_id() { return $self->Next().value_or(-1); }
  }
};

%shared_ptr(TextStream)
%nodefaultctor TextStream;
class TextStream {
 public:
  %extend {
    // Empty at the end.
    std::string next_piece() { return $self->Next().value_or(""); }
  }
};

%shared_ptr(GenerateOptions)
%nodefaultctor GenerateOptions;
struct GenerateOptions {};

%inline %{
// `end_token` counts only if `has_end_token`.
std::shared_ptr<GenerateOptions> generate_options(size_t tokens, double temperature, size_t top_k,
                                                  double top_p, size_t seed, bool has_end_token,
                                                  int end_token, size_t slide, bool cache, bool chat) {
  return std::make_shared<GenerateOptions>(GenerateOptions{
      tokens, temperature, top_k, top_p, seed,
      has_end_token ? std::optional(end_token) : std::nullopt, slide, cache, chat});
}
std::shared_ptr<TokenStream> stream_ids(std::shared_ptr<Model> model, const Tensor& prompt,
                                        std::shared_ptr<GenerateOptions> options) {
  return std::make_shared<TokenStream>(*model, IdsIn(prompt), *options);
}
std::shared_ptr<TextStream> stream_text(std::shared_ptr<Model> model, const Bytes& prompt,
                                        std::shared_ptr<GenerateOptions> options) {
  return std::make_shared<TextStream>(*model, prompt.value, *options);
}
%}

%shared_ptr(Run)
%nodefaultctor Run;
struct Run {
  %extend {
    std::shared_ptr<Model> model() const { return $self->model; }
    Object summary() const { return $self->summary; }
    Object device_options() const { return $self->device_options; }
  }
};

%{
// A job from a file or, if `path` is empty, from `conf`; then changed as --set does.
Job MakeJob(const std::string& path, const JobConf& conf, const Strings& assignments) {
  Job job = path.empty() ? Job(conf) : Job::Load(path);
  for (const std::string& assignment : JoinTableLists(assignments)) job.Set(assignment);
  return job;
}

std::shared_ptr<Run> RunOfJob(const JobConf& job, Run run) {
  const Gil gil;
  run.device_options = Dict(
      {{"threads", job.threads()}, {"precision", job.precision()}, {"winograd", job.winograd()}});
  return std::make_shared<Run>(std::move(run));
}
%}

%inline %{
std::string job_text(const JobConf& conf) {
  std::string text;
  google::protobuf::TextFormat::PrintToString(conf, &text);
  return text;
}
// The job may name `table` and `validation`, either of which may be None.
std::shared_ptr<Run> train(const std::string& path, const JobConf& conf, const Strings& assignments,
                           std::shared_ptr<Table> table, std::shared_ptr<Table> validation,
                           const std::string& out, bool overwrite, bool resume,
                           std::shared_ptr<Group> group, const Object& observer) {
  std::optional<NamedTable> named[2];
  if (table) named[0].emplace(kTable, *table);
  if (validation) named[1].emplace(kValidationTable, *validation);
  const Job job = MakeJob(path, conf, assignments);
  return RunOfJob(job.conf(),
                  Observe({.out = out, .overwrite = overwrite, .resume = resume, .group = group},
                          observer, [&](const auto& options) { return Train(job, options); }));
}
std::shared_ptr<Run> train_on_feed(const JobConf& job, std::shared_ptr<Feed> feed,
                                   std::shared_ptr<Group> group, const Object& observer) {
  return RunOfJob(job, Observe({.group = group}, observer, [&](const auto& options) {
    return TrainOnFeed(job, Given(feed), options);
  }));
}
// The run's model is a view of the net. `validation` may be None.
std::shared_ptr<Run> fit(std::shared_ptr<Net> net, std::shared_ptr<Feed> train,
                         std::shared_ptr<Feed> validation, const JobConf& settings,
                         const ModelInfo& known, const std::string& out, bool overwrite,
                         std::shared_ptr<Group> group, const Object& observer) {
  const TrainOptions given = {.out = out, .overwrite = overwrite, .group = group};
  return std::make_shared<Run>(Observe(given, observer, [&](const auto& options) {
    return FitFeed(net.get(), Given(train), settings, options, validation ? *validation : Feed(),
                   known);
  }));
}
%}
