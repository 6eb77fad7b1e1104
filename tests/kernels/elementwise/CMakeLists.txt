tensord_test(elementwise_test
  SOURCES accuracy_test.cc broadcast_test.cc fusion_test.cc semantics_test.cc
  LIBRARIES tensord_elementwise tensord_elementwise_testing)

# Optimised, unlike the tests: it makes and compares millions of elements.
add_library(tensord_elementwise_testing STATIC elementwise_testing.cc)
target_link_libraries(tensord_elementwise_testing
  PUBLIC tensord_testing PRIVATE tensord_elementwise tensord_simd)
