tensord_family(sparse SOURCES family.cc)
