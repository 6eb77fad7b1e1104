tensord_family(nn
  SOURCES channels_last.cc convolution_kernels.cc dense.cc depthwise.cc dilation_kernels.cc
          family.cc fold.cc fold_loops.cc partial_sums.cc patches.cc pool_kernels.cc
          scatter.cc window.cc window_attrs.cc window_rows.cc winograd.cc winograd_loops.cc
  LIBRARIES tensord_layout tensord_linalg)
