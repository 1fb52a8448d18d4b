/** @file
 * singa-like for C, and for every language that can call C.
 *
 *     singa_model* model;
 *     if (singa_model_load("run/model.safetensors", NULL, 0, &model) != SINGA_OK)
 *       fprintf(stderr, "%s\n", singa_last_error());
 *
 * A function that can fail returns a status, and gives its result through its last argument, which
 * is NULL after a failure. No exception leaves a function. The caller frees each handle with its
 * `_free` function, which also takes NULL; handles may be freed in any order. Text is UTF-8, and
 * ends with a zero byte. Nothing that the caller passes needs to outlive the call.
 *
 * Any number of threads may share a model or a tensor. A generation is for one thread at a time.
 */
#ifndef SINGA_LIKE_C_API_H
#define SINGA_LIKE_C_API_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum singa_status {
  SINGA_OK = 0,
  /** A wrong call, setting or file: something that the caller can correct. */
  SINGA_BAD_INPUT = 1,
  SINGA_OUT_OF_MEMORY = 2,
  /** The training loss is not finite. The run's folder keeps the last good epoch. */
  SINGA_DIVERGED = 3,
  /** `should_stop` ended the run, which can be resumed from its folder. */
  SINGA_STOPPED = 4,
  /** Any other failure, such as a full disk. */
  SINGA_FAILED = 5
} singa_status;

/** The message of this thread's last failure. It is valid until the thread's next failure. */
const char* singa_last_error(void);

/** The library's version, such as "0.2.0". */
const char* singa_version(void);

/** Sends all threads' warnings to `handler`. NULL restores the default, which is standard error. */
singa_status singa_set_warning_handler(void (*handler)(const char* message, void* user),
                                       void* user);

/* ---- Tensors ---- */

/** An array in the host's memory, in row-major order. It never changes. */
typedef struct singa_tensor singa_tensor;

typedef enum singa_type {
  SINGA_FLOAT32 = 0,
  SINGA_FLOAT64 = 1,
  SINGA_INT32 = 2,
  SINGA_UINT8 = 3,
  SINGA_INT64 = 4,
  /** One byte each, which is 0 or 1. */
  SINGA_BOOL = 5
} singa_type;

/** Copies `values`, of which there are as many as the product of the `rank` sizes in `shape`. */
singa_status singa_tensor_create(singa_type type, const size_t* shape, size_t rank,
                                 const void* values, singa_tensor** tensor);
void singa_tensor_free(singa_tensor* tensor);

singa_type singa_tensor_type(const singa_tensor* tensor);
size_t singa_tensor_rank(const singa_tensor* tensor);
/** The number of values. */
size_t singa_tensor_size(const singa_tensor* tensor);
/** These two are valid until the tensor is freed. */
const size_t* singa_tensor_shape(const singa_tensor* tensor);
const void* singa_tensor_values(const singa_tensor* tensor);

/* ---- Models ---- */

/** A trained net with its preprocessing and its class names. It never changes. */
typedef struct singa_model singa_model;

/** Loads a model file, an ONNX file, or a published checkpoint: a folder or "hf:OWNER/NAME".
 * `device` is "cpu", "cuda", "cuda:1" and so on, or NULL for a GPU if there is one. `threads` are
 * the CPU's; 0 takes all the cores that the process may use. */
singa_status singa_model_load(const char* path, const char* device, int threads,
                              singa_model** model);
/** The same for the bytes of a model file. */
singa_status singa_model_load_bytes(const void* bytes, size_t size, const char* device, int threads,
                                    singa_model** model);
void singa_model_free(singa_model* model);

/** The number of classes that have names, which is 0 for a regression. */
size_t singa_model_class_count(const singa_model* model);
/** It is valid until the model is freed, and NULL if there is no such class. */
const char* singa_model_class_name(const singa_model* model, size_t index);

size_t singa_model_input_count(const singa_model* model);
/** One sample's shape for that input, as SINGA_INT64 values. An axis that varies has -1. */
singa_status singa_model_input_shape(const singa_model* model, size_t input, singa_tensor** shape);

/** Makes a batch of a table's rows, encoded as in training. `names` has the `columns` names, in any
 * order, and `cells` has the text of each row's cells in that order. NULL is a missing value. The
 * batch is SINGA_FLOAT64. */
singa_status singa_model_encode_rows(const singa_model* model, const char* const* names,
                                     size_t columns, const char* const* cells, size_t rows,
                                     singa_tensor** batch);
/** Makes a batch of one image from the bytes of a JPEG, PNG or BMP file, resized as in training. */
singa_status singa_model_encode_image(const singa_model* model, const void* bytes, size_t size,
                                      singa_tensor** batch);
/** Makes a batch of the texts' token ids. */
singa_status singa_model_encode_texts(const singa_model* model, const char* const* texts,
                                      size_t count, singa_tensor** batch);

/** The last layer's output: a classifier's logits, or a regression's values in the target's units.
 * `inputs` has a batch [N, sample...] of raw values for each of the model's `count` inputs.
 * The output is SINGA_FLOAT32, unless the model computes in float64 or its target needs that. */
singa_status singa_model_predict(const singa_model* model, const singa_tensor* const* inputs,
                                 size_t count, singa_tensor** output);
/** The same for each class's probability, [N, classes]. */
singa_status singa_model_probabilities(const singa_model* model, const singa_tensor* const* inputs,
                                       size_t count, singa_tensor** probabilities);

/** One vector for each sample of a batch, or for each text: [N, size]. */
singa_status singa_model_embed(const singa_model* model, const singa_tensor* batch,
                               singa_tensor** vectors);
singa_status singa_model_embed_texts(const singa_model* model, const char* const* texts,
                                     size_t count, singa_tensor** vectors);

/* ---- Generating text ---- */

/** Start from SINGA_GENERATE_DEFAULTS. Later versions may add fields at the end. */
typedef struct singa_generate_options {
  /** sizeof(singa_generate_options), by which the library knows the fields that there are. */
  size_t size;
  /** The most tokens to add. */
  size_t tokens;
  /** Divides the logits. 0 always takes the likeliest token. */
  double temperature;
  /** Draws among this many of the likeliest tokens; 0 for all. */
  size_t top_k;
  /** And among the fewest of those whose probabilities add up to this. */
  double top_p;
  /** The same seed gives the same text. A negative one draws a new seed. */
  int64_t seed;
  /** Unless it is 0, the prompt is a user's message, and is put into the model's chat template. */
  int chat;
  /** 0. It takes the place of padding, so that every later field changes the size. */
  int reserved;
} singa_generate_options;

#define SINGA_GENERATE_DEFAULTS {sizeof(singa_generate_options), 200, 1.0, 0, 1.0, -1, 0, 0}

/** A text that a language model is writing. To stop early, free it. */
typedef struct singa_generation singa_generation;

/** Begins to continue `prompt`. `options` may be NULL. */
singa_status singa_generation_start(const singa_model* model, const char* prompt,
                                    const singa_generate_options* options,
                                    singa_generation** generation);
/** Gives the next few whole characters, which are valid until the next call, or NULL at the end.
 * `length`, unless it is NULL, receives their bytes' number, since a model may write a zero byte.
 */
singa_status singa_generation_next(singa_generation* generation, size_t* length, const char** text);
void singa_generation_free(singa_generation* generation);

/* ---- Training ---- */

/** An epoch's results. A figure that the run does not have is NaN. */
typedef struct singa_epoch {
  /** Counted from 1. */
  uint32_t epoch;
  double learning_rate;
  double train_loss, train_accuracy;
  double validation_loss, validation_accuracy;
} singa_epoch;

/** Start from SINGA_TRAIN_DEFAULTS. Later versions may add fields at the end. */
typedef struct singa_train_options {
  /** sizeof(singa_train_options), by which the library knows the fields that there are. */
  size_t size;
  /** Changes to the job, as the command line's --set takes them, such as "epochs=3". */
  const char* const* settings;
  size_t setting_count;
  /** The folder for the model file, the checkpoint, the metrics and the report. NULL: none. */
  const char* out;
  /** What to do with a run that is in that folder: replace it, or go on from its checkpoint. */
  int overwrite, resume;
  /** Either may be NULL. They are called on the caller's thread with `user`, and must return. */
  void (*on_epoch)(const singa_epoch* epoch, void* user);
  /** Asked between steps. Unless it returns 0, the run saves a checkpoint and ends. */
  int (*should_stop)(void* user);
  void* user;
} singa_train_options;

#define SINGA_TRAIN_DEFAULTS {sizeof(singa_train_options), NULL, 0, NULL, 0, 0, NULL, NULL, NULL}

/** Runs a job file, as `singa-like train` does. `options` may be NULL. */
singa_status singa_train(const char* job_path, const singa_train_options* options,
                         singa_model** model);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif
