find_library(ZIP_LIBRARY zip REQUIRED)

add_executable(tensorctl
  bench.cc
  command_line.cc
  completion.cc
  exit_code.cc
  invocation.cc
  listings.cc
  main.cc
  npz.cc
  output_files.cc
  profile.cc
  progress_bar.cc
  script.cc
  statement.cc
  tables.cc
  tensor_display.cc
  tensor_io.cc
  tensor_json.cc)
set_source_files_properties(main.cc PROPERTIES
  COMPILE_DEFINITIONS TENSORD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tensorctl PRIVATE tensord_client tensord_image absl::time ${ZIP_LIBRARY})
