find_package(PkgConfig REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

add_library(tensord_doors backend.cc model_metrics.cc reception.cc)
target_compile_definitions(tensord_doors PUBLIC TENSORD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tensord_doors
  PUBLIC tensord_host tensord_proto tensord_sessions
  PRIVATE PkgConfig::prometheus)
