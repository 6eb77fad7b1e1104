add_library(tensord_core
  attrs.cc
  block_allocator.cc
  buffer.cc
  convert.cc
  convert_vectors.cc
  dtype.cc
  element_text.cc
  float16.cc
  kernel.cc
  kernel_call.cc
  literal.cc
  mapped_pages.cc
  memory_budget.cc
  number_text.cc
  registry.cc
  run_context.cc
  scanner.cc
  shape.cc
  shape_rule.cc
  size.cc
  spelling.cc
  status.cc
  step.cc
  tensor.cc
  thread_pool.cc
  utf8.cc)
add_library(tensord::core ALIAS tensord_core)
target_include_directories(tensord_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_features(tensord_core PUBLIC cxx_std_20)
target_link_libraries(tensord_core
  PUBLIC absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::hash
         absl::inlined_vector absl::span
         absl::status absl::statusor absl::str_format absl::strings Threads::Threads)
tensord_use_simd(tensord_core)
