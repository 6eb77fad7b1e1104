add_library(tensord_engine INTERFACE)
