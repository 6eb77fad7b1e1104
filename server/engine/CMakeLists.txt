find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)

add_library(tensord_engine
  constant_folding.cc
  dataflow.cc
  elementwise_fusion.cc
  function.cc
  graph.cc
  graph_codec.cc
  liveness.cc
  model.cc
  model_file.cc
  model_store.cc
  node_order.cc
  normalisation_folding.cc
  product_fusion.cc
  products.cc
  program.cc)
target_link_libraries(tensord_engine
  PUBLIC tensord_kernels tensord_proto
  PRIVATE OpenSSL::Crypto spdlog::spdlog)
