# find_package(tensord) defines tensord::client and tensord::kernels.

include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(hwy)
find_dependency(Threads)
find_dependency(Protobuf)
find_dependency(gRPC CONFIG)
find_dependency(OpenSSL)
find_dependency(PkgConfig)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

include(${CMAKE_CURRENT_LIST_DIR}/tensord-targets.cmake)
