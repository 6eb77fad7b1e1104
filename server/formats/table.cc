#include "server/formats/table.h"

#include <rapidjson/document.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "absl/strings/match.h"
#include "kernels/core/status_macros.h"
#include "proto/file.h"
#include "proto/npy.h"
#include "server/formats/json_text.h"

namespace tensord {
namespace {

struct Place {
  TensorSpec spec;
  int64_t offset;
  bool is_transposed = false;
};
using Places = std::map<std::string, Place>;

bool IsNpy(const std::filesystem::path& path) {
  return absl::EndsWithIgnoreCase(path.native(), ".npy");
}

absl::StatusOr<Places> PlacesInNpy(std::string_view start) {
  const File file = OpenBytes(start);
  ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(file.get()));
  if (header.spec.dtype == DType::kString || header.big_endian)
    return InvalidArgument("a table must hold little-endian numbers");
  Dims dims(header.spec.shape.dims().begin(), header.spec.shape.dims().end());
  if (header.fortran_order) std::ranges::reverse(dims);
  return Places{
      {"table", {{header.spec.dtype, dims}, std::ftell(file.get()), header.fortran_order}}};
}

absl::StatusOr<Dims> SizesIn(const rapidjson::Value& entry, const char* key) {
  const auto is_size = [](const rapidjson::Value& value) {
    return value.IsInt64() && value.GetInt64() >= 0;
  };
  if (!entry.HasMember(key) || !entry[key].IsArray() ||
      !std::all_of(entry[key].Begin(), entry[key].End(), is_size)) {
    return InvalidArgument("%s must be a list of sizes", key);
  }
  Dims sizes;
  for (const rapidjson::Value& size : entry[key].GetArray()) sizes.push_back(size.GetInt64());
  return sizes;
}

absl::StatusOr<Place> PlaceOf(const rapidjson::Value& entry, int64_t data_start) {
  static constexpr auto kTypes =
      std::to_array<std::pair<std::string_view, DType>>({{"BOOL", DType::kBool},
                                                         {"I8", DType::kInt8},
                                                         {"U8", DType::kUint8},
                                                         {"I16", DType::kInt16},
                                                         {"U16", DType::kUint16},
                                                         {"I32", DType::kInt32},
                                                         {"U32", DType::kUint32},
                                                         {"I64", DType::kInt64},
                                                         {"U64", DType::kUint64},
                                                         {"F16", DType::kFloat16},
                                                         {"BF16", DType::kBFloat16},
                                                         {"F32", DType::kFloat32},
                                                         {"F64", DType::kFloat64},
                                                         {"C64", DType::kComplex64}});
  if (!entry.IsObject() || !entry.HasMember("dtype") || !entry["dtype"].IsString())
    return InvalidArgument("it has no dtype");
  const std::string name = TextOf(entry["dtype"]);
  const auto* type =
      std::ranges::find_if(kTypes, [&](const auto& known) { return known.first == name; });
  if (type == kTypes.end()) return InvalidArgument("tensord has no dtype %s", Quote(name));
  ASSIGN_OR_RETURN(const Dims dims, SizesIn(entry, "shape"));
  ASSIGN_OR_RETURN(const Dims range, SizesIn(entry, "data_offsets"));
  RETURN_IF_ERROR(CheckShape(dims));
  const TensorSpec spec = {type->second, dims};
  if (range.size() != 2 || range[1] - range[0] != spec.bytes()) {
    return InvalidArgument("data_offsets must span the %d bytes of %s", spec.bytes(), spec);
  }
  return Place{spec, SaturatingAdd(data_start, range[0])};
}

absl::StatusOr<Places> PlacesInSafetensors(std::string_view start, const AccountPtr& account) {
  constexpr int64_t kBytesPerCharacter = 32;  // Once it is parsed.
  uint64_t length = 0;
  start.remove_prefix(start.copy(reinterpret_cast<char*>(&length), sizeof(length)));
  if (length > start.size()) {
    return InvalidArgument(
        "it is no .safetensors file, is cut short, or has a header of more than %s",
        FormatBytes(kMaxTableHeaderBytes));
  }
  ASSIGN_OR_RETURN(const MemoryCharge parsed,
                   MemoryCharge::Make(account, kBytesPerCharacter * static_cast<int64_t>(length)));
  rapidjson::Document header;
  header.Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseValidateEncodingFlag>(start.data(),
                                                                                       length);
  if (header.HasParseError() || !header.IsObject())
    return InvalidArgument("its header is not a JSON object");
  Places places;
  for (const auto& [key, entry] : header.GetObject()) {
    if (TextOf(key) == "__metadata__") continue;
    const absl::StatusOr<Place> place =
        PlaceOf(entry, static_cast<int64_t>(sizeof(length) + length));
    if (!place.ok()) return About(place.status(), "tensor", TextOf(key));
    places.emplace(TextOf(key), *place);
  }
  if (places.empty()) return InvalidArgument("it holds no tensor");
  return places;
}

}  // namespace

bool IsTableName(const std::filesystem::path& path) {
  return IsNpy(path) || absl::EndsWithIgnoreCase(path.native(), ".safetensors");
}

absl::StatusOr<Definition> DecodeTable(const std::filesystem::path& path,
                                       const Surroundings& surroundings) {
  const std::string_view start = surroundings.file->bytes();
  ASSIGN_OR_RETURN(const Places places,
                   IsNpy(path) ? PlacesInNpy(start)
                               : PlacesInSafetensors(start, surroundings.environment.account));
  Definition definition;
  std::vector<std::pair<Tensor, bool>> tensors;
  for (const auto& [name, place] : places) {
    ASSIGN_OR_RETURN(Tensor tensor,
                     surroundings.weights(path.filename().native(), place.offset, place.spec));
    definition.outputs.push_back(name);
    tensors.emplace_back(std::move(tensor), place.is_transposed);
  }
  definition.trace = [tensors](Builder& builder, const Values&) {
    Values values;
    for (const auto& [tensor, is_transposed] : tensors) {
      const Value stored = builder.Constant(tensor);
      values.push_back(is_transposed ? builder.Call("Transpose", {stored}) : stored);
    }
    return values;
  };
  return definition;
}

}  // namespace tensord
