// Layers, losses and optimizers.

%{
template <class T>
T& Given(const std::shared_ptr<T>& pointer) {
  Require(pointer != nullptr, "expected an object, got None");
  return *pointer;
}

PythonLayer& PythonHalf(Layer* layer) {
  auto* half = dynamic_cast<PythonLayer*>(layer);
  Require(half != nullptr, "only a layer that is written in Python can do that");
  return *half;
}
%}

%shared_ptr(Layer)
%nodefaultctor Layer;
class Layer {
 public:
  const std::string& name() const;
  std::string layer_type() const;
  const Shape& in_sample_shape() const;
  void Setup(const Shapes& in_samples, const LayerConf& conf);
  Tensors param_values();
  Strings param_names();
  void ToDevice(std::shared_ptr<Device> device);
  void AsType(DataType type);
  void CommitStatistics();
  void ClearSaved(size_t keep);
  %extend {
    Tensors forward(bool train, const Tensors& inputs) {
      return $self->Forward(train ? kTrain : kEval, inputs);
    }
    MultiGradients backward(const Tensors& grads) { return $self->Backward(kTrain, grads); }
    Shapes output_shapes() {
      Shapes shapes($self->output_count());
      for (int k = 0; Shape& shape : shapes) shape = $self->GetOutputSampleShape(k++);
      return shapes;
    }
    Strings param_roles() {
      Strings roles($self->param_values().size());
      for (size_t i = 0; std::string& role : roles) role = $self->param_info(i++).role;
      return roles;
    }
    LayerConf conf() const {
      LayerConf conf;
      $self->ToProto(&conf);
      return conf;
    }

    // The object of a layer that is written in Python, or None. Only such a layer has the rest.
    Object python_half() const {
      const auto* half = dynamic_cast<const PythonLayer*>($self);
      return half != nullptr ? half->self() : nullptr;
    }
    void add_param(const std::string& role, bool learnable, const Shape& shape,
                   const FillerConf& filler) {
      PythonHalf($self).AddParam({role, learnable}, shape, filler);
    }
    void save(const Tensor& tensor) { PythonHalf($self).Save(tensor); }
    Tensor restore() { return PythonHalf($self).Restore(); }
    // From [0, 1), and a function of the net's seed and step, so that a resumed run repeats it.
    Tensor uniform_like(const Tensor& x) {
      Tensor values = Tensor::UninitializedLike(x);
      Uniform(0, 1, &values, PythonHalf($self).NextRandomKey());
      return values;
    }
  }
};

std::shared_ptr<Layer> CreateLayer(const std::string& type);

%inline %{
LayerConf read_layer_conf(const LayerConf& conf) {
  RequireFinite(conf);
  return conf;
}
std::shared_ptr<Layer> new_python_layer(const std::string& type, const Object& half) {
  return std::make_shared<PythonLayer>(type, half);
}
// create() gives a new Python layer, whose `_native` is what new_python_layer made for it.
void register_layer(const std::string& type, const Object& create) {
  Require(create != nullptr, "a layer type needs a function that creates one");
  RegisterLayer(type, [create] {
    const Gil gil;
    const Object half = Call(create);
    const Object handle = Own(PyObject_GetAttrString(half.get(), "_native"));
    void* layer = nullptr;
    const int status =
        SWIG_ConvertPtr(handle.get(), &layer, SWIGTYPE_p_std__shared_ptrT_Layer_t, 0);
    Require(SWIG_IsOK(status) && layer != nullptr, "the function gave no layer");
    return Hold(*static_cast<std::shared_ptr<Layer>*>(layer));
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
    bool is_built_in() const { return IsBuiltIn(*$self); }
  }
};

std::shared_ptr<Loss> CreateLoss(const LossConf& conf);
std::shared_ptr<Loss> NewPythonLoss(const Object& half);

%shared_ptr(Optimizer)
%nodefaultctor Optimizer;
class Optimizer {
 public:
  void Setup(const OptimizerConf& conf);
  const OptimizerConf& conf() const;
  void Register(const std::string& name, const ParamSpec& spec);
  %extend {
    // It writes into `value`, and leaves `grad` as it is.
    void apply(double rate, const std::string& name, const Tensor& grad, const Tensor& value) {
      Tensor gradient = grad.Clone();
      Tensor shared = value;
      $self->Apply(0, static_cast<float>(rate), name, gradient, shared);
    }
  }
};

std::shared_ptr<Optimizer> CreateOptimizer(const OptimizerConf& conf);
