tensord_test(reduce_test
  SOURCES along_axes_test.cc normalization_test.cc selection_test.cc
  LIBRARIES tensord_reduce tensord_simd)
