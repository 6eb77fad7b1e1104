#pragma once

#include <rapidjson/document.h>

#include <string>

namespace tensord {

// A JSON string, with any zero bytes in it.
inline std::string TextOf(const rapidjson::Value& text) {
  return {text.GetString(), text.GetStringLength()};
}

}  // namespace tensord
