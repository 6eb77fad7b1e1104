tensord_test(nn_test
  SOURCES convolution_test.cc pool_test.cc reference.cc window_test.cc
  LIBRARIES tensord_nn)
set_source_files_properties(reference.cc PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
