tensord_family(signal SOURCES family.cc)
