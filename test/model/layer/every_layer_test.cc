// What holds for every layer. These tests walk the registry, so a new layer is checked untold.
#include <algorithm>

#include "model/access.h"
#include "singa-like/core/platform.h"
#include "singa-like/model/registry.h"
#include "support/layer_cases.h"
#include "support/models.h"

namespace singa::test {
namespace {

using Batches = std::vector<Tensor>;

std::shared_ptr<Layer> LayerFor(const LayerCase& c, const std::shared_ptr<Device>& device,
                                DataType type) {
  std::vector<Shape> samples(c.inputs.size());
  std::ranges::transform(c.inputs, samples.begin(), SampleShape);
  return SetUpLayer(c.type, c.settings, samples, device, type);
}

// Draws the same random values each time.
Batches TrainingForward(Layer& layer, const Batches& inputs) {
  LayerAccess::SetContext(layer, {.key = {.seed = 5}});
  return layer.Forward(kTrain, inputs);
}

// The slope of `objective` by each element of `x`, from central differences.
Values NumericalGradient(Tensor x, const std::function<double()>& objective) {
  constexpr double kStep = 1e-6;
  Values slopes = ValuesOf(x);
  for (size_t i = 0; i < slopes.size(); ++i) {
    const double value = slopes[i];
    const auto at = [&](double moved) {
      x.CopyDataFromHostPtr(&moved, 1, i);
      return objective();
    };
    slopes[i] = (at(value + kStep) - at(value - kStep)) / (2 * kStep);
    x.CopyDataFromHostPtr(&value, 1, i);
  }
  return slopes;
}

Batches HostFloat64Copies(Batches tensors) {
  for (Tensor& tensor : tensors)
    tensor = tensor.AsType(kFloat64).Clone(Platform::GetDefaultDevice());
  return tensors;
}

Batches Joined(Batches first, const Batches& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Batches AllGradients(Layer& layer, const Batches& dys) {
  const auto [dxs, dparams] = layer.Backward(kTrain, dys);
  return Joined(dxs, dparams);
}

class EveryLayer : public ModelTest {
 protected:
  // Calls `check` with each case's layer, whose parameters are random, and inputs for it.
  void ForEach(const std::function<void(const LayerCase&, Layer&, const Batches&)>& check) {
    const Warnings expected_for_single_samples;
    for (const LayerCase& c : AllLayerCases()) {
      SCOPED_TRACE(c.type + " " + c.settings + " on " + ToString(c.inputs[0]));
      const std::shared_ptr<Layer> layer = LayerFor(c, device(), type());
      Batches params = layer->param_values();
      for (size_t i = 0; i < params.size(); ++i) {
        params[i].CopyData(Random(params[i].shape(), layer->param_info(i).learnable ? -1 : 0.5, 1));
      }
      check(c, *layer, InputsFor(c));
    }
  }

  Batches InputsFor(const LayerCase& c) {
    Batches inputs;
    for (const Shape& shape : c.inputs) {
      inputs.push_back(ChannelsLast(
          c.ids == 0 ? Random(shape) : Map(MapOp::kFloor, Random(shape, 0, c.ids - 0.01))));
    }
    return inputs;
  }

  Batches RandomLike(Batches tensors) {
    for (Tensor& tensor : tensors) tensor = Random(tensor.shape());
    return tensors;
  }

  // The differences are taken on a float64 twin on the host, so that they judge every target.
  void CheckGradients(const LayerCase& c, Layer& layer, const Batches& inputs) {
    const std::shared_ptr<Layer> twin = LayerFor(c, Platform::GetDefaultDevice(), kFloat64);
    Batches twin_params = twin->param_values();
    for (size_t i = 0; i < twin_params.size(); ++i)
      twin_params[i].CopyData(layer.param_values()[i]);
    const Batches twin_inputs = HostFloat64Copies(inputs);
    const Batches outputs = TrainingForward(layer, inputs);
    EXPECT_TRUE(AllNear(outputs, TrainingForward(*twin, twin_inputs), tolerance()));

    const Batches dys = RandomLike(outputs);
    const Batches weights = HostFloat64Copies(dys);
    const auto objective = [&] {
      const Batches ys = TrainingForward(*twin, twin_inputs);
      twin->ClearSaved();
      double sum = 0;
      for (size_t k = 0; k < ys.size(); ++k) sum += Sum(ys[k] * weights[k]);
      return sum;
    };

    const Batches gradients = AllGradients(layer, dys);
    const Batches variables = Joined(twin_inputs, twin_params);
    ASSERT_EQ(gradients.size(), variables.size());
    for (size_t i = c.ids > 0 ? inputs.size() : 0; i < variables.size(); ++i) {
      if (i >= inputs.size() && !layer.param_info(i - inputs.size()).learnable) {
        EXPECT_TRUE(gradients[i].empty()) << "variable " << i;
        continue;
      }
      EXPECT_EQ(gradients[i].shape(), variables[i].shape()) << "variable " << i;
      EXPECT_TRUE(Near(gradients[i], NumericalGradient(variables[i], objective),
                       std::max(tolerance(), 1e-7)))
          << "variable " << i;
    }
  }
};
SINGA_DEVICE_SUITE(EveryLayer);

TEST_P(EveryLayer, HasTheGradientsThatDifferencesGive) {
  ASSERT_GE(GetRegisteredLayers(false).size(), 22);
  ForEach([&](const LayerCase& c, Layer& layer, const Batches& inputs) {
    CheckGradients(c, layer, inputs);
  });
}

TEST_P(EveryLayer, GivesTheShapesThatItAnnouncesEvenForABatchOfZero) {
  ForEach([&](const LayerCase& c, Layer& layer, Batches inputs) {
    EXPECT_EQ(CreateLayer(layer.layer_type())->layer_type(), CreateLayer(c.type)->layer_type());
    for (const size_t batch : {inputs[0].shape(0), size_t{0}}) {
      for (Tensor& x : inputs) x = SliceRows(x, 0, batch);
      const Batches outputs = layer.Forward(kTrain, inputs);
      ASSERT_EQ(outputs.size(), layer.output_count());
      for (size_t k = 0; k < outputs.size(); ++k) {
        EXPECT_EQ(outputs[k].shape(),
                  WithBatch(batch, layer.GetOutputSampleShape(static_cast<int>(k))));
        EXPECT_EQ(outputs[k].device(), device());
      }
      EXPECT_EQ(AllGradients(layer, outputs)[0].shape(), inputs[0].shape());
      for (const Tensor& param : layer.param_values()) EXPECT_LT(Sum(Abs(param)), kInf);
    }
  });
}

TEST_P(EveryLayer, TakesAnyLayoutAndLeavesItsArgumentsAlone) {
  ForEach([&](const LayerCase& /*c*/, Layer& layer, const Batches& inputs) {
    const Batches outputs = TrainingForward(layer, inputs);
    const Batches dys = RandomLike(outputs);
    const Batches expected = Joined(outputs, AllGradients(layer, dys));
    const Batches arguments = Joined(inputs, dys);
    for (size_t layout = 0; layout < Layouts(inputs[0]).size(); ++layout) {
      const auto arranged = [&](Batches tensors) {
        for (Tensor& x : tensors) x = Layouts(x)[layout % Layouts(x).size()];
        return tensors;
      };
      const Batches xs = arranged(inputs);
      const Batches gs = arranged(dys);
      const Batches ys = TrainingForward(layer, xs);
      EXPECT_TRUE(AllNear(Joined(ys, AllGradients(layer, gs)), expected, tolerance())) << layout;
      EXPECT_TRUE(AllNear(Joined(xs, gs), arguments));
    }
  });
}

TEST_P(EveryLayer, UndoesStackedForwardsLastFirst) {
  ForEach([&](const LayerCase& c, Layer& layer, const Batches& first) {
    const Batches second = InputsFor(c);
    const Batches dys = RandomLike(TrainingForward(layer, first));
    const Batches of_first = AllGradients(layer, dys);
    TrainingForward(layer, second);
    const Batches of_second = AllGradients(layer, dys);

    TrainingForward(layer, first);
    TrainingForward(layer, second);
    layer.Forward(kEval, InputsFor(c));
    EXPECT_TRUE(AllNear(AllGradients(layer, dys), of_second));
    EXPECT_TRUE(AllNear(AllGradients(layer, dys), of_first));
    EXPECT_EQ(layer.saved_count(), 0);
  });
}

TEST_P(EveryLayer, ChangesNothingInEvaluationAndTreatsSamplesApart) {
  ForEach([&](const LayerCase& /*c*/, Layer& layer, Batches inputs) {
    const Batches params = HostFloat64Copies(layer.param_values());
    Batches outputs = layer.Forward(kEval, inputs);
    EXPECT_EQ(layer.saved_count(), 0);
    EXPECT_TRUE(AllNear(layer.param_values(), params));
    for (Tensor& x : inputs) x = SliceRows(x, 0, 1);
    for (Tensor& y : outputs) y = SliceRows(y, 0, 1);
    EXPECT_TRUE(AllNear(layer.Forward(kEval, inputs), outputs, tolerance()));
  });
}

TEST_P(EveryLayer, GivesTheWantedGradientsWhenOthersAreNot) {
  ForEach([&](const LayerCase& /*c*/, Layer& layer, const Batches& inputs) {
    const Batches dys = RandomLike(TrainingForward(layer, inputs));
    const MultiGradients all = layer.Backward(kTrain, dys);
    for (const bool of_inputs : {true, false}) {
      LayerAccess::SetContext(
          layer, {.key = {.seed = 5}, .input_gradient = of_inputs, .param_gradients = !of_inputs});
      layer.Forward(kTrain, inputs);
      const MultiGradients some = layer.Backward(kTrain, dys);
      EXPECT_TRUE(of_inputs ? AllNear(some.first, all.first) : AllNear(some.second, all.second));
      EXPECT_EQ(layer.saved_count(), 0);
    }
  });
}

TEST_P(EveryLayer, IsMadeAgainFromItsSettings) {
  ForEach([&](const LayerCase& c, Layer& layer, const Batches& inputs) {
    LayerConf conf;
    layer.ToProto(&conf);
    std::string settings;
    EXPECT_TRUE(google::protobuf::TextFormat::PrintToString(conf, &settings));
    const std::shared_ptr<Layer> again =
        LayerFor({conf.type(), settings, c.inputs}, device(), type());
    Batches params = again->param_values();
    for (size_t i = 0; i < params.size(); ++i) params[i].CopyData(layer.param_values()[i]);
    EXPECT_TRUE(AllNear(TrainingForward(*again, inputs), TrainingForward(layer, inputs)));
  });
}

}  // namespace
}  // namespace singa::test
