#include "c_api/calls.h"

using singa::Model;
using singa::Tensor;
using namespace singa::c_api;

namespace {

const Model& ModelOf(const singa_model* model) { return NotNull(model, "model")->model; }

singa::ModelOptions LoadOptions(const char* device, int threads) {
  singa::ModelOptions options = {.threads = threads};
  if (device != nullptr) options.device = device;
  return options;
}

std::string_view BytesOf(const void* bytes, size_t size) {
  return {ArrayOf(static_cast<const char*>(bytes), size, "bytes").data(), size};
}

std::vector<Tensor> InputsOf(const singa_tensor* const* inputs, size_t count) {
  std::vector<Tensor> all;
  for (const singa_tensor* input : ArrayOf(inputs, count, "inputs"))
    all.push_back(NotNull(input, "an input")->values);
  return all;
}

}  // namespace

singa_status singa_model_load(const char* path, const char* device, int threads,
                              singa_model** model) {
  return Give(model,
              [&] { return Model::Load(NotNull(path, "path"), LoadOptions(device, threads)); });
}

singa_status singa_model_load_bytes(const void* bytes, size_t size, const char* device, int threads,
                                    singa_model** model) {
  return Give(model,
              [&] { return Model::FromBytes(BytesOf(bytes, size), LoadOptions(device, threads)); });
}

void singa_model_free(singa_model* model) { delete model; }

size_t singa_model_class_count(const singa_model* model) {
  return model != nullptr ? model->model.class_names().size() : 0;
}

const char* singa_model_class_name(const singa_model* model, size_t index) {
  return index < singa_model_class_count(model) ? model->model.class_names()[index].c_str()
                                                : nullptr;
}

size_t singa_model_input_count(const singa_model* model) {
  size_t count = 0;
  Attempt([&] { count = ModelOf(model).net().input_shapes().size(); });
  return count;
}

singa_status singa_model_input_shape(const singa_model* model, size_t input, singa_tensor** shape) {
  return Give(shape, [&] {
    const std::vector<singa::Shape> shapes = ModelOf(model).net().input_shapes();
    singa::Require(input < shapes.size(),
                   "there is no input {}; they are counted from 0, and the model has {}", input,
                   shapes.size());
    static_assert(static_cast<int64_t>(singa::kVaries) == -1);
    return Tensor::From({shapes[input].size()},
                        std::vector<int64_t>(shapes[input].begin(), shapes[input].end()));
  });
}

singa_status singa_model_encode_rows(const singa_model* model, const char* const* names,
                                     size_t columns, const char* const* cells, size_t rows,
                                     singa_tensor** batch) {
  return Give(batch, [&] {
    const std::vector<std::string> header = TextsOf(names, columns, "names");
    const char* const* cell = ArrayOf(cells, rows * columns, "cells").data();
    std::vector<Model::Row> table(rows);
    for (Model::Row& row : table) {
      for (const std::string& name : header) {
        const bool added = row.emplace(name, *cell != nullptr ? *cell : "").second;
        singa::Require(added, "there are several columns \"{}\"; keep only one", name);
        ++cell;
      }
    }
    return ModelOf(model).SamplesFromRows(table);
  });
}

singa_status singa_model_encode_image(const singa_model* model, const void* bytes, size_t size,
                                      singa_tensor** batch) {
  return Give(batch, [&] { return ModelOf(model).SampleFromImage(BytesOf(bytes, size)); });
}

singa_status singa_model_encode_texts(const singa_model* model, const char* const* texts,
                                      size_t count, singa_tensor** batch) {
  return Give(batch,
              [&] { return ModelOf(model).SamplesFromTexts(TextsOf(texts, count, "texts")); });
}

singa_status singa_model_predict(const singa_model* model, const singa_tensor* const* inputs,
                                 size_t count, singa_tensor** output) {
  return Give(output, [&] { return ModelOf(model).Predict(InputsOf(inputs, count)); });
}

singa_status singa_model_probabilities(const singa_model* model, const singa_tensor* const* inputs,
                                       size_t count, singa_tensor** probabilities) {
  return Give(probabilities, [&] { return ModelOf(model).Probabilities(InputsOf(inputs, count)); });
}

singa_status singa_model_embed(const singa_model* model, const singa_tensor* batch,
                               singa_tensor** vectors) {
  return Give(vectors, [&] { return ModelOf(model).Embed(NotNull(batch, "batch")->values); });
}

singa_status singa_model_embed_texts(const singa_model* model, const char* const* texts,
                                     size_t count, singa_tensor** vectors) {
  return Give(vectors, [&] { return ModelOf(model).Embed(TextsOf(texts, count, "texts")); });
}
