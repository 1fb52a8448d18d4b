#include "convert/dopt_order.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "singa-like/model/layer/convolution.h"

namespace singa {
namespace {

class DoptWalk {
 public:
  explicit DoptWalk(const Net& net) : layers_(net.layers()), conf_(net.conf()) {
    std::map<std::string, size_t> producer;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const LayerConf& conf = conf_.layer(static_cast<int>(i));
      std::vector<size_t>& inputs = inputs_.emplace_back();
      if (conf.input().empty() && i > 0) inputs.push_back(i - 1);
      for (const std::string& name : conf.input()) {
        if (producer.contains(name)) inputs.push_back(producer.at(name));
      }
      producer[conf.name()] = i;
      for (size_t k = 1; k < layers_[i]->output_count(); ++k)
        producer[fmt::format("{}:{}", conf.name(), k)] = i;
    }
  }

  std::vector<size_t> Run() {
    std::set<size_t> read;
    for (const std::vector<size_t>& inputs : inputs_) read.insert(inputs.begin(), inputs.end());
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (!read.contains(i)) Visit(i);
    }
    return order_;
  }

 private:
  using Layers = std::set<size_t>;

  void Visit(size_t layer) {
    if (!visited_.insert(layer).second) return;
    // The order of a concatenation's inputs is part of the net, but that of a sum's is not.
    const bool sum = layers_[layer]->layer_type() == "add";
    for (const size_t input : sum ? TermsInOrder(layer) : inputs_[layer]) Visit(input);
    order_.push_back(layer);
  }

  std::vector<size_t> TermsInOrder(size_t sum) const {
    std::vector<size_t> terms = inputs_[sum];
    std::vector<Layers> branches;
    branches.reserve(terms.size());
    for (const size_t term : terms) branches.push_back(WeightsBehind(term));
    for (size_t a = 0; a < terms.size(); ++a) {
      for (size_t b = a + 1; b < terms.size(); ++b) {
        const Layers first = Without(branches[a], branches[b]);
        const Layers second = Without(branches[b], branches[a]);
        if (first.empty() || second.empty()) continue;  // Either order gives the same file.
        if (terms.size() == 2 && IsShortcut(first) != IsShortcut(second))
          return IsShortcut(first) ? std::vector{terms[1], terms[0]} : terms;
        Require(*first.rbegin() < *second.rbegin(),
                "cannot tell whether dopt saved \"{0}\" or \"{1}\" first: layer \"{2}\" reads the "
                "branch of \"{0}\" first, but the job lists that of \"{1}\" first. Give both the "
                "branches and the inputs of \"{2}\" in the order in which the D program passed "
                "them to its Layer",
                layers_[*first.begin()]->name(), layers_[*second.begin()]->name(),
                layers_[sum]->name());
      }
    }
    return terms;
  }

  // The layers with weights of their own, not yet visited, that go into the output of `layer`.
  Layers WeightsBehind(size_t layer) const {
    Layers weighted;
    for (Layers open = {layer}; !open.empty();) {
      const size_t last = open.extract(std::prev(open.end())).value();
      if (visited_.contains(last)) continue;
      open.insert(inputs_[last].begin(), inputs_[last].end());
      if (!layers_[last]->param_values().empty() &&
          !conf_.layer(static_cast<int>(last)).has_share())
        weighted.insert(last);
    }
    return weighted;
  }

  static Layers Without(Layers all, const Layers& some) {
    std::erase_if(all, [&](size_t layer) { return some.contains(layer); });
    return all;
  }

  // Apart from batch norm, a shortcut has at most one dense layer or 1×1 convolution.
  bool IsShortcut(const Layers& branch) const {
    size_t projections = 0;
    for (const size_t i : branch) {
      const auto* convolution = dynamic_cast<const Convolution*>(layers_[i].get());
      if (convolution != nullptr &&
          std::ranges::max(convolution->window(), {}, &WindowAxis::kernel).kernel > 1) {
        return false;
      }
      if (layers_[i]->layer_type() != "batchnorm") ++projections;
    }
    return projections <= 1;
  }

  const std::vector<std::shared_ptr<Layer>> layers_;
  const NetConf conf_;
  std::vector<std::vector<size_t>> inputs_;  // Of each layer, without the net's own inputs.
  Layers visited_;
  std::vector<size_t> order_;
};

}  // namespace

std::vector<size_t> DoptOrder(const Net& net) { return DoptWalk(net).Run(); }

}  // namespace singa
