tensord_test(core_test SOURCES
  literal_test.cc mapped_pages_test.cc memory_budget_test.cc thread_pool_test.cc turn_queue_test.cc)
