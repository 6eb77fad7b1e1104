tensord_test(proto_test SOURCES codec_test.cc wire_test.cc LIBRARIES tensord_proto)
