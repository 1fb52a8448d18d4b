#include "singa-like/model/initializer.h"

#include <array>
#include <cmath>

#include "model/settings.h"

namespace singa {
namespace {

struct InitializerType {
  std::string_view name;
  std::shared_ptr<Initializer> (*create)();
};

template <class T>
std::shared_ptr<Initializer> NewInitializer() {
  return std::make_shared<T>();
}

constexpr auto kInitializerTypes =
    std::to_array<InitializerType>({{"constant", NewInitializer<init::Constant>},
                                    {"uniform", NewInitializer<init::Uniform>},
                                    {"gaussian", NewInitializer<init::Gaussian>},
                                    {"xavier", NewInitializer<init::Xavier>},
                                    {"msra", NewInitializer<init::MSRA>}});

void RequireMatrixToFill(const Tensor& tensor) {
  Require(tensor.nDim() == 2 && tensor.Size() > 0,
          "Xavier and MSRA fill a matrix, got {}; use Fill with a FillerConf", tensor.shape());
}

}  // namespace

std::shared_ptr<Initializer> CreateInitializer(const InitializerConf& conf) {
  auto initializer = FindType(kInitializerTypes, conf.type(), "initializer").create();
  initializer->Setup(conf);
  return initializer;
}

void init::Xavier::Fill(Tensor& tensor) {
  RequireMatrixToFill(tensor);
  const double bound = std::sqrt(6.0 / (tensor.shape(0) + tensor.shape(1)));
  singa::Uniform(-bound, bound, &tensor);
}

void init::MSRA::Fill(Tensor& tensor) {
  RequireMatrixToFill(tensor);
  singa::Gaussian(0, std::sqrt(2.0 / tensor.shape(0)), &tensor);
}

}  // namespace singa
