tensord_test(linalg_test
  SOURCES einsum_test.cc matmul_test.cc narrow_lanes_test.cc
  LIBRARIES tensord_linalg)
