add_library(tensord_testing STATIC kernel_testing.cc tensor_testing.cc)
target_link_libraries(tensord_testing PUBLIC tensord_core GTest::gmock)

add_library(tensord_server_testing STATIC server_process.cc)
target_compile_definitions(tensord_server_testing
  PRIVATE TENSORD_SERVER_PATH="${PROJECT_BINARY_DIR}/bin/tensord")
target_link_libraries(tensord_server_testing PUBLIC tensord_testing)
if(TARGET tensord)
  add_dependencies(tensord_server_testing tensord)
endif()
