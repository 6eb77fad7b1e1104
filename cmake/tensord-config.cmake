# find_package(tensord) defines tensord::client and tensord::kernels.

include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(hwy)
find_dependency(Threads)
find_dependency(Protobuf)
find_dependency(gRPC CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/tensord-targets.cmake)
