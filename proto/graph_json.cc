#include "proto/graph_json.h"

#include <algorithm>
#include <array>
#include <memory>

#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/type_resolver.h"
#include "google/protobuf/util/type_resolver_util.h"
#include "tensord/v1/compute.pb.h"

namespace tensord {
namespace {

// Python writes NaN and the infinities bare, and protobuf reads them only in quotes.
std::string QuoteNonFinite(std::string_view json) {
  constexpr std::array<std::string_view, 3> kWords = {"NaN", "Infinity", "-Infinity"};
  std::string result;
  result.reserve(json.size());
  bool in_string = false;
  while (!json.empty()) {
    const auto* word = in_string ? kWords.end() : std::ranges::find_if(kWords, [json](auto word) {
      return json.starts_with(word);
    });
    size_t length = in_string && json[0] == '\\' ? 2 : 1;
    if (word != kWords.end()) {
      length = word->size();
      result.append("\"").append(*word).append("\"");
    } else {
      result.append(json.substr(0, length));
      if (json[0] == '"') in_string = !in_string;
    }
    json.remove_prefix(std::min(length, json.size()));
  }
  return result;
}

}  // namespace

absl::StatusOr<std::string> GraphJsonToBinary(std::string_view json) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (json.starts_with("\xFF\xFE") || json.starts_with("\xFE\xFF")) {
    return InvalidArgument("the file is UTF-16; save it as UTF-8");
  }
  if (json.starts_with(kByteOrderMark)) json.remove_prefix(kByteOrderMark.size());
  namespace util = google::protobuf::util;
  const std::unique_ptr<util::TypeResolver> resolver(util::NewTypeResolverForDescriptorPool(
      "type.googleapis.com", google::protobuf::DescriptorPool::generated_pool()));
  std::string binary;
  const auto status = util::JsonToBinaryString(
      resolver.get(), "type.googleapis.com/" + v1::Graph::descriptor()->full_name(),
      QuoteNonFinite(json), &binary);
  if (status.ok()) return binary;
  constexpr size_t kMaxMessageBytes = 400;
  return InvalidArgument("the file is not a Graph in JSON: %s",
                         std::string(status.message()).substr(0, kMaxMessageBytes));
}

}  // namespace tensord
