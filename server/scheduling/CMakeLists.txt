add_library(tensord_scheduling admission.cc job.cc)
target_link_libraries(tensord_scheduling PUBLIC tensord_core)
