tensord_family(reduce SOURCES family.cc)
