// Layers, losses and optimizers.

%{
template <class T>
T& Given(const std::shared_ptr<T>& pointer) {
  Require(pointer != nullptr, "expected an object, got None");
  return *pointer;
}

// The pointer within one of SWIG's objects. For any other object it throws, saying `fault`.
template <class T>
const std::shared_ptr<T>& SharedIn(const Object& object, swig_type_info* type, const char* fault) {
  void* pointer = nullptr;
  const int status = SWIG_ConvertPtr(object.get(), &pointer, type, 0);
  Require(SWIG_IsOK(status) && pointer != nullptr, "{}", fault);
  return *static_cast<std::shared_ptr<T>*>(pointer);
}

template <class T>
T& Half(Layer* layer) {
  auto* half = dynamic_cast<T*>(layer);
  Require(half != nullptr, "only a class that is written in Python can do that");
  return *half;
}

// Calls work(half) for a Python layer or module.
template <class Work>
auto WithHalf(Layer* layer, const Work& work) {
  auto* module = dynamic_cast<PythonModule*>(layer);
  return module != nullptr ? work(*module) : work(Half<PythonLayer>(layer));
}

std::vector<Shape> ShapesFrom(const Object& shapes) {
  const Gil gil;
  std::vector<Shape> all;
  for (const auto& sizes : As<std::vector<std::vector<int64_t>>>(shapes)) {
    Require(std::ranges::all_of(sizes, [](int64_t size) { return size >= -1; }),
            "a size is a whole number, or -1 for an axis that varies");
    all.emplace_back(sizes.begin(), sizes.end());
  }
  return all;
}
%}

%shared_ptr(Layer)
%nodefaultctor Layer;
class Layer {
 public:
  const std::string& name() const;
  std::string layer_type() const;
  const Shape& in_sample_shape() const;
  Tensors param_values();
  Strings param_names();
  void ToDevice(std::shared_ptr<Device> device);
  void AsType(DataType type);
  void CommitStatistics();
  void ClearSaved(size_t keep);
  %extend {
    void setup(const Object& in_samples, const LayerConf& conf) {
      $self->Setup(ShapesFrom(in_samples), conf);
    }
    bool is_set_up() const { return LayerAccess::IsSetUp(*$self); }
    void preset(const LayerConf& conf) { LayerAccess::SetPreset(*$self, conf); }
    // The record of the call keeps `owner`.
    Tensors call(bool train, const Tensors& inputs, const Object& owner) {
      return LayerCall::Run(*$self, train ? kTrain : kEval, inputs, owner);
    }
    // Of the parameters that it holds itself, which leaves out a module's children.
    Tensors leaves() {
      auto* module = dynamic_cast<PythonModule*>($self);
      return module != nullptr ? module->OwnLeaves() : LayerAccess::Leaves(*$self);
    }
    Tensors all_leaves() { return LayerAccess::Leaves(*$self); }
    std::string role_of(size_t i) const { return $self->param_info(i).role; }
    // As files hold them.
    Tensors tensors_on_disk() {
      Tensors values = $self->param_values();
      for (size_t i = 0; Tensor& value : values) value = $self->param_info(i++).OnDisk(value);
      return values;
    }
    Tensors forward(bool train, const Tensors& inputs) {
      return $self->Forward(train ? kTrain : kEval, inputs);
    }
    MultiGradients backward(const Tensors& grads) { return $self->Backward(kTrain, grads); }
    Shapes output_shapes() {
      Shapes shapes($self->output_count());
      for (int k = 0; Shape& shape : shapes) shape = $self->GetOutputSampleShape(k++);
      return shapes;
    }
    void export_like(const Tensors& examples, const std::string& path) {
      ExportModule(*$self, examples, path);
    }
    void export_for(const NetConf& conf, const std::string& path) {
      ExportModule(*$self, std::vector(conf.input().begin(), conf.input().end()), path);
    }
    LayerConf conf() const {
      LayerConf conf;
      $self->ToProto(&conf);
      return conf;
    }

    // The object of a layer that is written in Python, or None. Only such a layer has the rest.
    Object python_half() const {
      const auto* half = dynamic_cast<const PythonHalf*>($self);
      return half != nullptr ? half->self() : nullptr;
    }
    void add_param(const std::string& role, bool learnable, const Shape& shape,
                   const FillerConf& filler) {
      WithHalf($self, [&](auto& half) { half.AddParam({role, learnable}, shape, filler); });
    }
    void save(const Tensor& tensor) { Half<PythonLayer>($self).Save(tensor); }
    Tensor restore() { return Half<PythonLayer>($self).Restore(); }
    // From [0, 1), and a function of the net's seed and step, so that a resumed run repeats it.
    Tensor uniform_like(const Tensor& x) {
      Tensor values = Tensor::UninitializedLike(x);
      Uniform(0, 1, &values, WithHalf($self, [](auto& half) { return half.NextRandomKey(); }));
      return values;
    }

    // Only a module has these.
    void fill_random(const Tensor& x, bool normal) {
      Tensor out = x;
      const RandomKey key = Half<PythonModule>($self).NextRandomKey();
      normal ? Gaussian(0, 1, &out, key) : Uniform(0, 1, &out, key);
    }
    bool sealed() { return Half<PythonModule>($self).sealed(); }
    void forget_parts(size_t kept) { Half<PythonModule>($self).ForgetParts(kept); }
    void adopt_param(const std::string& role, const Tensor& tensor) {
      Half<PythonModule>($self).AdoptParam(role, tensor);
    }
    void add_child(const std::string& name, std::shared_ptr<Layer> child) {
      Half<PythonModule>($self).Child(name, child);
    }
    Object run(bool train, const Shapes& in_samples, const Object& compute) {
      Object result;
      Half<PythonModule>($self).Run(train ? kTrain : kEval, in_samples, [&] {
        const Gil gil;
        result = Call(compute);
      });
      return result;
    }
  }
};

std::shared_ptr<Layer> CreateBuiltInLayer(const std::string& type);

%inline %{
LayerConf read_layer_conf(const LayerConf& conf) {
  RequireFinite(conf);
  return conf;
}
std::shared_ptr<Layer> new_python_layer(const std::string& type, const Object& half) {
  return std::make_shared<PythonLayer>(type, half);
}
std::shared_ptr<Layer> new_python_module(const std::string& type, const Object& half) {
  return std::make_shared<PythonModule>(type, half);
}
// create() gives a new Python layer, whose `_native` is what new_python_layer made for it.
void register_layer(const std::string& type, const Object& create) {
  Require(create != nullptr, "a layer type needs a function that creates one");
  RegisterLayer(type, [create] {
    const Gil gil;
    const Object half = Call(create);
    const Object handle = Own(PyObject_GetAttrString(half.get(), "_native"));
    return Hold(SharedIn<Layer>(handle, SWIGTYPE_p_std__shared_ptrT_Layer_t,
                                "the function gave no layer"));
  });
}
%}

%shared_ptr(Loss)
%nodefaultctor Loss;
class Loss {
 public:
  const LossConf& conf() const;
  Tensor Backward();
  %extend {
    Tensor forward(bool train, const Tensor& prediction, const Tensor& target) {
      return $self->Forward(train ? kTrain : kEval, prediction, target);
    }
    Tensor call(const Tensor& prediction, const Tensor& target) { return (*$self)(prediction, target); }
    bool is_built_in() const { return IsBuiltIn(*$self); }
    bool reads_values() const { return ReadsValues($self); }
    bool reads_class_logits() const {
      return TypeOf($self) != nullptr && TypeOf($self)->reads == LossType::kClassLogits;
    }
  }
};

std::shared_ptr<Loss> CreateLoss(const LossConf& conf);
std::shared_ptr<Loss> NewPythonLoss(const Object& half);
std::shared_ptr<Loss> NewPythonLossModule(const Object& half);

%shared_ptr(Optimizer)
%nodefaultctor Optimizer;
class Optimizer {
 public:
  void Setup(const OptimizerConf& conf);
  const OptimizerConf& conf() const;
  void Register(const std::string& name, const ParamSpec& spec);
  size_t steps() const;
  %extend {
    void step(const Tensors& leaves) { $self->Step(leaves); }
    NamedTensors state_of(const Tensor& leaf) { return $self->State(Optimizer::KeyOf(leaf), leaf.Detach()); }
    // It writes into `value`, and leaves `grad` as it is.
    void apply(double rate, const std::string& name, const Tensor& grad, const Tensor& value) {
      Tensor gradient = grad.Detach().Clone();
      Tensor shared = value.Detach();
      $self->Apply(0, static_cast<float>(rate), name, gradient, shared);
    }
  }
};

std::shared_ptr<Optimizer> CreateOptimizer(const OptimizerConf& conf);
std::shared_ptr<Optimizer> NewPythonOptimizer(const Object& half, const OptimizerConf& conf);
