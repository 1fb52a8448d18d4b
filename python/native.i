// singa_like._native: the C++ classes, a call for a call. The package around it makes them Python's.
//
// Every call releases the GIL. Values are converted before and after it by native/convert.h, so no
// declaration here has overloads or default arguments.
%module(threads="1") native

%{
#include <google/protobuf/text_format.h>

#include "core/group/launch.h"
#include "core/tensor/integers.h"
#include "io/init_from.h"
#include "io/inputs.h"
#include "io/model_layout.h"
#include "serve/output_kind.h"
#include "core/muted_warnings.h"
#include "data/libsvm/matrix.h"
#include "data/table/memory.h"
#include "data/table/vocabulary.h"
#include "job/init/in_memory.h"
#include "job/syntax.h"
#include "model/access.h"
#include "model/built_in.h"
#include "model/call.h"
#include "model/loss/reading.h"
#include "model/settings.h"
#include "native/convert.h"
#include "native/extensions.h"
#include "native/ops.h"
#include "native/settings.h"
#include "native/tensor_object.h"
#include "native/together.h"
#include "native/training.h"
#include "model/layer/layer_types.h"
#include "singa-like/singa.h"
#include "serve/prediction.h"
#include "train/fit.h"
#include "train/report/summary.h"

using namespace singa;
using namespace singa::python;

#undef SWIG_PYTHON_THREAD_BEGIN_ALLOW
#undef SWIG_PYTHON_THREAD_END_ALLOW
#define SWIG_PYTHON_THREAD_BEGIN_ALLOW const WithoutGil without_gil
#define SWIG_PYTHON_THREAD_END_ALLOW
%}

%include <std_shared_ptr.i>
%rename("%(undercase)s", %$isfunction) "";

%exception {
  try {
    $action
  } catch (...) {
    RaiseCurrent();
    SWIG_fail;
  }
}

%init %{
  AddExceptions(m);
  AddTensorType(m);
  AddOperations(m);
  GuardForkAndExit();
%}

// A type that Python sees as a plain value of its own.
%define %returned(Type...)
%typemap(out) Type {
  try { $result = Py_NewRef(ToPython($1).get()); } catch (...) { RaiseCurrent(); SWIG_fail; }
}
%typemap(out) const Type& {
  try { $result = Py_NewRef(ToPython(*$1).get()); } catch (...) { RaiseCurrent(); SWIG_fail; }
}
%enddef

%define %taken(Type...)
%typemap(in) Type {
  try { Read($input, &$1); } catch (...) { RaiseCurrent(); SWIG_fail; }
}
%typemap(in) const Type& ($*1_ltype value) {
  try { Read($input, $1 = &value); } catch (...) { RaiseCurrent(); SWIG_fail; }
}
%enddef

%define %converted(Type...)
%returned(Type)
%taken(Type)
%enddef

%{
using Tensors = std::vector<Tensor>;
using Shapes = std::vector<Shape>;
using Strings = std::vector<std::string>;
using ColumnsOfText = std::vector<Strings>;
using ManyBytes = std::vector<Bytes>;
using Features = std::vector<Feature>;
using FeatureRows = std::vector<Features>;
using TableRows = std::vector<Model::Row>;
using Numbers = std::vector<double>;
%}

%converted(bool) %converted(int) %converted(size_t) %converted(double) %converted(std::string)
%converted(Bytes) %converted(Object) %converted(Shape) %converted(Shapes) %converted(Strings)
%converted(Tensors) %converted(Numbers) %converted(LayerConf) %converted(NetConf)
%converted(LossConf) %converted(OptimizerConf) %converted(FillerConf) %converted(JobConf)
%converted(ModelInfo)
%taken(Features) %taken(FeatureRows) %taken(TableRows) %taken(SourceConf) %taken(DataConf)
%taken(ColumnsOfText) %taken(ManyBytes) %taken(ParamSpec) %converted(NamedTensors) %taken(DataType) %converted(Tensor)
%feature("novaluewrapper") Tensor;
%typemap(out) DataType { $result = PyLong_FromLong($1); }
%returned(Metrics) %returned(MultiGradients) %returned(InitReport)

%include "tensor.i"
%include "group.i"
%include "layer.i"
%include "net.i"
%include "data.i"
%include "model.i"

%inline %{
// Gives work(), and drops the warnings that the library gives on this thread meanwhile.
Object quietly(const Object& work) { const QuietThread quiet; const Gil gil; return Call(work); }
std::string version() { return SINGA_VERSION; }
Object schema() { const Gil gil; return Schema(); }
Object layer_types() { const Gil gil; return LayerTypes(); }
%}
