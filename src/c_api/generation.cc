#include "c_api/calls.h"

using namespace singa::c_api;

struct singa_generation {  // NOLINT(readability-identifier-naming): C's name.
  singa::TextStream stream;
  std::optional<std::string> piece = {};
};

namespace {

constexpr singa_generate_options kGenerateDefaults = SINGA_GENERATE_DEFAULTS;
constexpr singa::GenerateOptions kLibraryDefaults;
static_assert(kGenerateDefaults.tokens == kLibraryDefaults.tokens &&
              kGenerateDefaults.temperature == kLibraryDefaults.temperature &&
              kGenerateDefaults.top_k == kLibraryDefaults.top_k &&
              kGenerateDefaults.top_p == kLibraryDefaults.top_p);

}  // namespace

singa_status singa_generation_start(const singa_model* model, const char* prompt,
                                    const singa_generate_options* options,
                                    singa_generation** generation) {
  return Give(generation, [&] {
    const singa_generate_options given = OptionsOf(options, kGenerateDefaults);
    singa::GenerateOptions own = {.tokens = given.tokens,
                                  .temperature = given.temperature,
                                  .top_k = given.top_k,
                                  .top_p = given.top_p,
                                  .chat = given.chat != 0};
    if (given.seed >= 0) own.seed = given.seed;
    return singa::TextStream(NotNull(model, "model")->model, NotNull(prompt, "prompt"), own);
  });
}

singa_status singa_generation_next(singa_generation* generation, size_t* length,
                                   const char** text) {
  if (length != nullptr) *length = 0;
  return Attempt([&] {
    *NotNull(text, "the place for the text") = nullptr;
    std::optional<std::string>& piece = NotNull(generation, "generation")->piece;
    piece = generation->stream.Next();
    if (!piece) return;
    *text = piece->c_str();
    if (length != nullptr) *length = piece->size();
  });
}

void singa_generation_free(singa_generation* generation) { delete generation; }
