find_package(PkgConfig REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

tensord_messages(tensord_onnx_messages onnx.proto)

add_library(tensord_onnx
  data_types.cc
  expressions.cc
  graph_reader.cc
  import.cc
  op.cc
  operator.cc
  operators/activation.cc
  operators/attention.cc
  operators/boxes.cc
  operators/control.cc
  operators/convolution.cc
  operators/detection.cc
  operators/elementwise.cc
  operators/features.cc
  operators/forest.cc
  operators/heads.cc
  operators/indexing.cc
  operators/interpolation.cc
  operators/normalization.cc
  operators/pooling.cc
  operators/predictors.cc
  operators/product.cc
  operators/quantization.cc
  operators/quantized.cc
  operators/random.cc
  operators/recurrent.cc
  operators/reduction.cc
  operators/resize.cc
  operators/sampling.cc
  operators/scores.cc
  operators/sequence.cc
  operators/shape.cc
  operators/signal.cc
  operators/slicing.cc
  operators/strings.cc
  operators/text.cc
  operators/transformer.cc
  operators/trees.cc
  operators/window.cc
  tensors.cc)
target_link_libraries(tensord_onnx
  PUBLIC tensord_formats tensord_onnx_messages
  PRIVATE PkgConfig::RE2 absl::flat_hash_map)
