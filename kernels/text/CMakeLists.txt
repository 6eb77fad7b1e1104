find_package(PkgConfig REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
find_library(FARMHASH_LIBRARY farmhash REQUIRED)

tensord_family(text
  SOURCES family.cc hash_bucket.cc ngrams.cc regex_replace.cc split.cc
  LIBRARIES tensord_index PkgConfig::RE2 ${FARMHASH_LIBRARY})
