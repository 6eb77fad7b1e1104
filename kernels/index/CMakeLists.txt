tensord_family(index SOURCES family.cc)
