tensord_family(text SOURCES family.cc)
