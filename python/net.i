// Nets, and their incremental evaluation.

%shared_ptr(Net)
%nodefaultctor Net;
class Net {
 public:
  NetConf conf() const;
  std::shared_ptr<Device> device() const;
  DataType data_type() const;
  Shapes input_shapes() const;
  Shape output_shape() const;
  void ToDevice(const std::shared_ptr<Device>& device);

  void Compile(std::shared_ptr<Optimizer> optimizer, std::shared_ptr<Loss> loss);
  std::shared_ptr<Optimizer> optimizer() const;
  std::shared_ptr<Loss> loss() const;
  void Freeze(const std::string& pattern);
  size_t steps() const;
  void SetGroup(std::shared_ptr<Group> group, bool local_batchnorm);

  Tensors Backward(const Tensor& dy, bool input_gradients);
  Tensors gradients() const;
  void ClearSaved();
  %extend {
    // The caller keeps the object of a layer that is written in Python.
    void add(std::shared_ptr<Layer> layer, const LayerConf& conf) { $self->Add(layer, conf); }
    size_t seed() const { return $self->options().seed; }
    size_t layer_count() const { return $self->layers().size(); }
    // The objects of the layers that are written in Python, which the caller must keep from now on.
    Object take_python_layers() const {
      const Gil gil;
      std::vector<Object> halves;
      for (const auto& layer : $self->layers()) {
        if (Object half = TakePythonHalf(layer)) halves.push_back(std::move(half));
      }
      return ToPython(halves);
    }
    std::shared_ptr<Layer> layer_at(size_t i) const { return $self->layers().at(i); }
    Object params() const {
      const std::vector<NetParam> params = $self->params();
      const Gil gil;
      std::vector<Object> rows;
      for (const NetParam& param : params) {
        rows.push_back(Dict({{"name", param.name}, {"value", param.value}}));
      }
      return ToPython(rows);
    }
    // (name, live view) for each parameter as files hold it, in the order of the layers.
    Object tensors_on_disk() const {
      const NamedTensors tensors = TensorsOnDisk(*$self, false);
      const std::vector<NetParam> params = $self->params();
      const Gil gil;
      std::vector<Object> pairs;
      for (const NetParam& param : params) {
        pairs.push_back(ToPython(*tensors.find(TensorName(param.name))));
      }
      return ToPython(pairs);
    }
    Object summary() const {
      const NetSummary summary = Summarize(*$self);
      const Gil gil;
      std::vector<Object> rows;
      for (const auto& layer : summary.layers) {
        rows.push_back(Dict({{"name", layer.name}, {"type", layer.type},
                             {"output_shape", layer.output_shape},
                             {"parameters", layer.parameters}, {"flops", layer.flops}}));
      }
      return ToPython(rows);
    }
    // `p` is 0 for the net's own.
    Object lipschitz(double p) const {
      const LipschitzBounds bounds =
          BoundLipschitz(*$self, p == 0 ? std::nullopt : std::optional(p));
      const Gil gil;
      return Dict({{"p", bounds.p}, {"layers", bounds.layers}, {"net", bounds.net}});
    }
    void set_projection(const std::string& param, const Object& project) {
      $self->SetProjection(param, AsProjection(project));
    }
    Tensor forward(bool train, const Tensors& inputs) {
      return $self->Forward(train ? kTrain : kEval, inputs);
    }
    Tensor call(bool train, const Tensors& inputs) { return $self->Call(train ? kTrain : kEval, inputs); }
    Tensors parameters() const { return $self->parameters(); }
    Strings learning_names() const {
      Strings names;
      for (const NetParam& param : $self->params()) {
        if (param.optimizer != nullptr) names.push_back(param.name);
      }
      return names;
    }
    size_t parts_of_step() const { return $self->accumulate(); }
    void set_parts_of_step(size_t parts) { $self->set_accumulate(parts); }
    void update() { $self->Update(); }
    // From raw values to what the net takes.
    Tensor preprocess(const Tensor& x, const ModelInfo& info) const {
      return Preprocessor(info.preprocessing(), *$self)(FitSamples(x, $self->input_shape()));
    }
    // The inputs are preprocessed already.
    Metrics train_on_batch(const Tensors& inputs, const Tensor& target, const ModelInfo& info) {
      $self->Step(inputs, ScaleTargets(FitTargets(target, *$self), info));
      return InTargetUnits($self->TakeMetrics(), info, *$self);
    }
    InitReport init_from(const std::string& path) { return InitFrom(path, $self); }
    InitReport init_from_tensors(const NamedTensors& tensors, bool strict) {
      return InitFromTensors(tensors, strict, $self);
    }
    void save(const std::string& path, const ModelInfo& info, bool training_state) const {
      SaveNet(*$self, path, {training_state, info});
    }
    void export_to(const std::string& path, const ModelInfo& info, const std::string& format,
                   const std::string& weights) const {
      Export(*$self, info, path, {format, weights});
    }
    Bytes to_bytes(const ModelInfo& info, bool training_state) const {
      return {SaveNetToBytes(*$self, {training_state, info})};
    }
  }
};

%{
struct StoredNet {
  std::shared_ptr<Net> net_;
  ModelInfo info_;

  explicit StoredNet(LoadedNet loaded)
      : net_(std::make_shared<Net>(std::move(loaded.net))), info_(std::move(loaded.info)) {}
  std::shared_ptr<Net> net() const { return net_; }
  const ModelInfo& info() const { return info_; }
};
using State = Evaluator::State;
%}

%shared_ptr(StoredNet)
%nodefaultctor StoredNet;
struct StoredNet {
  std::shared_ptr<Net> net() const;
  const ModelInfo& info() const;
};

%inline %{
std::shared_ptr<Net> new_net(const NetConf& conf, std::shared_ptr<Device> device, DataType type,
                             size_t seed) {
  return std::make_shared<Net>(conf, NetOptions{device, type, seed});
}
std::shared_ptr<StoredNet> load_net(const std::string& path, std::shared_ptr<Device> device,
                                    bool training_state, std::shared_ptr<Optimizer> optimizer) {
  return std::make_shared<StoredNet>(
      LoadPretrained(path, {.device = device, .training_state = training_state, .optimizer = optimizer}));
}
// For prediction alone.
std::shared_ptr<StoredNet> load_model(const std::string& path, std::shared_ptr<Device> device, bool widen) {
  return std::make_shared<StoredNet>(LoadPretrained(
      path, {.device = device, .training_state = false, .keep_16_bit = !widen && device->is_host()}));
}
std::shared_ptr<StoredNet> import_net(const std::string& path, const std::string& weights,
                                      const std::string& format, const Strings& assignments) {
  return std::make_shared<StoredNet>(Import(path, {weights, format, assignments}));
}
std::shared_ptr<StoredNet> net_from_bytes(const Bytes& bytes, std::shared_ptr<Device> device,
                                          bool training_state, std::shared_ptr<Optimizer> optimizer) {
  return std::make_shared<StoredNet>(LoadNetFromBytes(
      bytes.value, {.device = device, .training_state = training_state, .optimizer = optimizer}));
}
%}

%shared_ptr(State)
%nodefaultctor State;
class State {
 public:
  %extend {
    std::shared_ptr<State> copy() const { return std::make_shared<State>(*$self); }
  }
};

// These calls are shorter than handing the GIL over, and holding it keeps threads apart.
%nothread;
%shared_ptr(Evaluator)
%nodefaultctor Evaluator;
class Evaluator {
 public:
  %extend {
    std::shared_ptr<State> new_state(const std::string& layer) const {
      return std::make_shared<State>($self->NewState(layer));
    }
    void refresh(const Features& features, std::shared_ptr<State> state) const {
      $self->Refresh(features, &Given(state));
    }
    void update(std::shared_ptr<State> parent, const Features& changes,
                std::shared_ptr<State> child) const {
      $self->Update(Given(parent), changes, &Given(child));
    }
    Numbers evaluate(const Object& states, size_t outputs) {
      const std::vector<Object> items = ItemsOf(ToPython(states).get());
      std::vector<const State*> pointers;
      for (const Object& item : items) {
        pointers.push_back(SharedIn<State>(item, SWIGTYPE_p_std__shared_ptrT_State_t,
                                           "expected states that new_state made").get());
      }
      Numbers values(outputs);
      $self->Evaluate(pointers, values);
      return values;
    }
  }
};
%thread;

%inline %{
std::shared_ptr<Evaluator> new_evaluator(std::shared_ptr<Net> net) {
  return std::make_shared<Evaluator>(Given(net));
}
%}
