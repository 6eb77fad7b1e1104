add_library(tensord_scheduling
  admission.cc batcher.cc call.cc job.cc lookout.cc statistics.cc supervisor.cc)
target_link_libraries(tensord_scheduling PUBLIC tensord_engine absl::flat_hash_map absl::time)
