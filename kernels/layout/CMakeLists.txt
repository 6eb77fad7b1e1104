tensord_family(layout SOURCES family.cc strided_copy.cc tile_copy.cc)
