tensord_family(sparse
  SOURCES family.cc ragged.cc ragged_to_tensor.cc sparse.cc sparse_segment.cc
  LIBRARIES tensord_index tensord_layout)
