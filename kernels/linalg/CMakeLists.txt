tensord_family(linalg SOURCES family.cc)
