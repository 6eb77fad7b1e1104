# oneDNN's own CMake package insists on OpenCL's headers, which nothing here uses.
find_library(DNNL_LIBRARY dnnl REQUIRED)

tensord_family(linalg
  SOURCES batch_matmul.cc einsum.cc einsum_equation.cc epilogue.cc family.cc fusion.cc matmul.cc
          onednn.cc rearrange.cc vector_product.cc
  LIBRARIES ${DNNL_LIBRARY} gomp tensord_layout)
