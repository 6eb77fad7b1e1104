tensord_family(image SOURCES family.cc)
