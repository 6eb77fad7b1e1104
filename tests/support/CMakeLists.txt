add_library(tensord_testing STATIC kernel_testing.cc tensor_testing.cc)
target_link_libraries(tensord_testing PUBLIC tensord_core GTest::gmock)
