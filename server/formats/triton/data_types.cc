#include "server/formats/triton/data_types.h"

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/core/spelling.h"

namespace tensord::triton {
namespace {

struct Row {
  DType dtype;
  std::string_view name;
  inference::DataType config_type;
};

constexpr std::array<Row, kAllDTypes.size()> kRows = {{
    {DType::kBool, "BOOL", inference::TYPE_BOOL},
    {DType::kInt8, "INT8", inference::TYPE_INT8},
    {DType::kInt16, "INT16", inference::TYPE_INT16},
    {DType::kInt32, "INT32", inference::TYPE_INT32},
    {DType::kInt64, "INT64", inference::TYPE_INT64},
    {DType::kUint8, "UINT8", inference::TYPE_UINT8},
    {DType::kUint16, "UINT16", inference::TYPE_UINT16},
    {DType::kUint32, "UINT32", inference::TYPE_UINT32},
    {DType::kUint64, "UINT64", inference::TYPE_UINT64},
    {DType::kFloat16, "FP16", inference::TYPE_FP16},
    {DType::kBFloat16, "BF16", inference::TYPE_BF16},
    {DType::kFloat32, "FP32", inference::TYPE_FP32},
    {DType::kFloat64, "FP64", inference::TYPE_FP64},
    {DType::kString, "BYTES", inference::TYPE_STRING},
    {DType::kComplex64, "COMPLEX64", inference::TYPE_INVALID},
}};

const Row& RowOf(DType dtype) { return *std::ranges::find(kRows, dtype, &Row::dtype); }

}  // namespace

std::string_view DatatypeName(DType dtype) { return RowOf(dtype).name; }

inference::DataType ConfigType(DType dtype) { return RowOf(dtype).config_type; }

absl::StatusOr<DType> ParseDatatype(std::string_view name) {
  const auto* const found = std::ranges::find(kRows, name, &Row::name);
  if (found != kRows.end()) return found->dtype;
  std::vector<std::string_view> names;
  for (const Row& row : kRows) names.push_back(row.name);
  return InvalidArgument("datatype must be %s, got %s", JoinAlternatives(names), Quote(name));
}

}  // namespace tensord::triton
