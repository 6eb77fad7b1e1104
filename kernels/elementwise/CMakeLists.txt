tensord_family(elementwise SOURCES family.cc)
