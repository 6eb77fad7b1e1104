tensord_test(image_test
  SOURCES non_max_suppression_test.cc sampling_test.cc
  LIBRARIES tensord_image tensord_simd)
