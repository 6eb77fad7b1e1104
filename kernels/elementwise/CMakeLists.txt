find_library(SLEEF_LIBRARY sleef REQUIRED)

tensord_family(elementwise
  SOURCES activation.cc add_n.cc arithmetic.cc broadcast_reader.cc complex.cc exponential.cc
          family.cc chain.cc logic.cc pipeline.cc plain_math.cc trigonometric.cc typed_op.cc
  LIBRARIES ${SLEEF_LIBRARY})

# Elements are moved as plain words of their size, whatever their type. Nothing reads the
# floating-point flags, and the compiler vectorises more if it need not keep them.
target_compile_options(tensord_elementwise PRIVATE -fno-strict-aliasing -fno-trapping-math)
