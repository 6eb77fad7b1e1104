tensord_family(linalg
  SOURCES attention.cc attention_loops.cc gelu.cc integer_product.cc weights.cc
          batch_matmul.cc block_product.cc einsum.cc einsum_equation.cc epilogue.cc family.cc
          epilogue_plan.cc matmul.cc packed_matrix.cc rearrange.cc shared_pass.cc tile_product.cc
          tile_unit.cc units.cc integer_loops.cc row_rounding.cc add_quantized.cc
  LIBRARIES tensord_elementwise tensord_layout)

# On x86, GCC leaves independent chains of operations one after the other unless it is asked.
set_source_files_properties(attention_loops.cc epilogue.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
# Sums turn into floats where they lie.
set_source_files_properties(integer_loops.cc integer_product.cc PROPERTIES
  COMPILE_OPTIONS -fno-strict-aliasing)
