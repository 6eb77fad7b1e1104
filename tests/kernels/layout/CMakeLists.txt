tensord_test(layout_test SOURCES layout_test.cc strided_copy_test.cc
  LIBRARIES tensord_layout tensord_simd)
