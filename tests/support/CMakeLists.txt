add_library(tensord_testing INTERFACE)
target_link_libraries(tensord_testing INTERFACE tensord_core GTest::gmock)
