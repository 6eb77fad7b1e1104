// Attributes to and from protobuf's JSON values.

#pragma once

#include "google/protobuf/struct.pb.h"
#include "kernels/core/attrs.h"

namespace tensord {

// Numbers come as doubles. An object is INVALID_ARGUMENT.
absl::StatusOr<AttrValue> DecodeAttrValue(const google::protobuf::Value& proto);

// Sorted by name.
absl::StatusOr<AttrMap> DecodeAttrs(const google::protobuf::Struct& proto);

// A number that JSON cannot hold is spelt in a string: NaN, an infinity, an integer beyond 2^53.
void EncodeAttrValue(const AttrValue& value, google::protobuf::Value& proto);
void EncodeAttrs(const AttrMap& attrs, google::protobuf::Struct& proto);

}  // namespace tensord
