tensord_family(nn SOURCES family.cc)
