find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)

add_library(tensord_models
  layout.cc model.cc model_entry.cc model_file.cc model_sources.cc model_store.cc settings.cc)
target_link_libraries(tensord_models
  PUBLIC tensord_onnx tensord_scheduling tensord_triton
  PRIVATE OpenSSL::Crypto spdlog::spdlog)
