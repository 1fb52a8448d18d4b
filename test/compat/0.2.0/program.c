/* A user's C program for release 0.2.0. It runs in the folder of that release's files, and its
 * argument is a folder for a run. */
#include <singa-like/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(holds) ((holds) ? (void)0 : fail(__LINE__))
#define DO(call) EXPECT((call) == SINGA_OK)

static void fail(int line) {
  fprintf(stderr, "line %d does not hold; the last error: %s\n", line, singa_last_error());
  exit(1);
}

/* Compares a tensor with the numbers in a file, and frees it. */
static void expect_released(singa_tensor* tensor, const char* path) {
  FILE* file = fopen(path, "r");
  const void* values = singa_tensor_values(tensor);
  size_t i = 0;
  double expected;
  for (; fscanf(file, "%lf", &expected) == 1; ++i) {
    double found;
    EXPECT(i < singa_tensor_size(tensor));
    found = singa_tensor_type(tensor) == SINGA_FLOAT64 ? ((const double*)values)[i]
                                                       : ((const float*)values)[i];
    EXPECT(found > expected - 1e-4 && found < expected + 1e-4);
  }
  EXPECT(i == singa_tensor_size(tensor));
  fclose(file);
  singa_tensor_free(tensor);
}

static void images(void) {
  const size_t shape[] = {2, 8, 6, 6};
  static char bytes[100000];
  float values[2 * 8 * 6 * 6];
  singa_model* model;
  singa_tensor *batch, *result;
  const singa_tensor* inputs[1];
  FILE* file = fopen("cnn_int8.safetensors", "rb");
  size_t i;
  DO(singa_model_load_bytes(bytes, fread(bytes, 1, sizeof bytes, file), "cpu", 1, &model));
  fclose(file);
  EXPECT(singa_model_input_count(model) == 1);
  DO(singa_model_input_shape(model, 0, &result));
  EXPECT(singa_tensor_size(result) == 3 && ((const int64_t*)singa_tensor_values(result))[0] == 8);
  singa_tensor_free(result);

  for (i = 0; i < sizeof values / sizeof *values; ++i) values[i] = (float)(i * 37 % 64) / 32 - 1;
  DO(singa_tensor_create(SINGA_FLOAT32, shape, 4, values, &batch));
  inputs[0] = batch;
  DO(singa_model_predict(model, inputs, 1, &result));
  EXPECT(singa_tensor_rank(result) == 2 && singa_tensor_shape(result)[1] == 3);
  expect_released(result, "cnn_int8.txt");
  DO(singa_model_embed(model, batch, &result));
  EXPECT(singa_tensor_shape(result)[0] == 2);
  singa_tensor_free(result);
  EXPECT(singa_model_encode_image(model, "no image", 8, &result) == SINGA_BAD_INPUT && !result);
  singa_model_free(model);
  singa_tensor_free(batch);
}

static void text(void) {
  singa_generate_options options = SINGA_GENERATE_DEFAULTS;
  const char *prompt = "one two", *piece;
  char written[100] = "";
  singa_model* model;
  singa_generation* generation;
  singa_tensor *ids, *result;
  const singa_tensor* inputs[1];
  size_t length;
  DO(singa_model_load("writer.safetensors", "cpu", 0, &model));
  DO(singa_model_encode_texts(model, &prompt, 1, &ids));
  inputs[0] = ids;
  DO(singa_model_predict(model, inputs, 1, &result));
  expect_released(result, "writer.txt");
  singa_tensor_free(ids);
  DO(singa_model_embed_texts(model, &prompt, 1, &result));
  EXPECT(singa_tensor_size(result) == 16);
  singa_tensor_free(result);

  options.tokens = 11;
  options.temperature = 0;
  DO(singa_generation_start(model, prompt, &options, &generation));
  singa_model_free(model);
  while (singa_generation_next(generation, &length, &piece) == SINGA_OK && piece != NULL)
    strncat(written, piece, length);
  EXPECT(strcmp(written, " three four") == 0);
  singa_generation_free(generation);
}

static void count_epoch(const singa_epoch* epoch, void* epochs) {
  EXPECT(epoch->epoch == ++*(uint32_t*)epochs && epoch->train_loss > 0);
  EXPECT(epoch->learning_rate > 0 && epoch->validation_accuracy >= 0);
}

static int after_an_epoch(void* epochs) { return *(uint32_t*)epochs == 1; }

static void count_warning(const char* message, void* warnings) {
  *(int*)warnings += strlen(message) > 0;
}

static void training(const char* folder) {
  const char* names[] = {"fare", "start", "end", "zone", "note"};
  const char* cells[] = {"$12.50", "31 Jan 2024 9:30", "2024-01-31T09:50", "Z3", "light rain"};
  const char* settings[] = {"threads=1"};
  singa_train_options options = SINGA_TRAIN_DEFAULTS;
  singa_model* model;
  singa_tensor *row, *result;
  const singa_tensor* inputs[1];
  uint32_t epochs = 0;
  int warnings = 0;
  options.settings = settings;
  options.setting_count = 1;
  options.out = folder;
  options.on_epoch = count_epoch;
  options.should_stop = after_an_epoch;
  options.user = &epochs;
  EXPECT(singa_train("job.prototxt", &options, &model) == SINGA_STOPPED && model == NULL);
  options.should_stop = NULL;
  options.resume = 1;
  DO(singa_train("job.prototxt", &options, &model));
  EXPECT(epochs == 2 && singa_model_class_count(model) == 3);
  EXPECT(strcmp(singa_model_class_name(model, 2), "cash") == 0);

  DO(singa_model_encode_rows(model, names, 5, cells, 1, &row));
  inputs[0] = row;
  DO(singa_model_predict(model, inputs, 1, &result));
  expect_released(result, "model.txt");
  DO(singa_model_probabilities(model, inputs, 1, &result));
  EXPECT(singa_tensor_size(result) == 3);
  singa_tensor_free(result);
  singa_tensor_free(row);

  DO(singa_set_warning_handler(count_warning, &warnings));
  cells[0] = "$99999";
  DO(singa_model_encode_rows(model, names, 5, cells, 1, &row));
  DO(singa_set_warning_handler(NULL, NULL));
  EXPECT(warnings == 1);
  singa_tensor_free(row);
  singa_model_free(model);
}

int main(int argc, char** argv) {
  singa_model* model;
  EXPECT(argc == 2 && strlen(singa_version()) >= 5);
  EXPECT(singa_model_load("absent", NULL, 0, &model) == SINGA_BAD_INPUT && model == NULL);
  EXPECT(strstr(singa_last_error(), "absent") != NULL);
  images();
  text();
  training(argv[1]);
  return 0;
}
