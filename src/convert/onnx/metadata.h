// What our ONNX files say beyond their graph's arithmetic, and under which names.
#pragma once

namespace singa::onnx {

// Keys of a model's metadata_props.
inline constexpr const char* kClassNamesKey = "class_names";  ///< A JSON array of strings.
inline constexpr const char* kInfoKey = "singa_like_info";    ///< ModelInfo as protobuf text.
inline constexpr const char* kLossKey = "singa_like_loss";    ///< LossConf as protobuf text.

// Nodes that do what the ModelInfo states. Sub and then Div follow an input; with several inputs
// their names go on with "/" and the input's name. Mul and then Add end a regression. Each is there
// only if the ModelInfo has its values.
inline constexpr const char* kMeanNode = "preprocess/mean";
inline constexpr const char* kStdNode = "preprocess/std";
inline constexpr const char* kTargetStdNode = "target/std";
inline constexpr const char* kTargetMeanNode = "target/mean";

}  // namespace singa::onnx
