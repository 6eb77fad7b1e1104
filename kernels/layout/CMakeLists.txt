tensord_family(layout SOURCES family.cc)
