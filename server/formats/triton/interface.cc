#include "server/formats/triton/interface.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"
#include "server/formats/triton/data_types.h"

namespace tensord::triton {
namespace {

template <class Entry>
using Entries = google::protobuf::RepeatedPtrField<Entry>;

// What Triton reports for a model that could take any.
constexpr int kDefaultMaxBatchSize = 4;

Dims SizesOf(const std::vector<Axis>& axes) {
  Dims sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

bool Agree(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return x < 0 || y < 0 || x == y; });
}

// `to`, with its free axes as `spec` has those of `from`.
absl::StatusOr<TensorSpec> Respell(const TensorSpec& spec, const Dims& from, Dims to) {
  if (!Agree(spec.dims(), from)) {
    return InvalidArgument("its shape must be %s, got %s", FormatInts(from), spec.shape);
  }
  auto* free = to.begin();
  for (int axis = 0; axis < spec.rank(); ++axis) {
    if (from[axis] >= 0) continue;
    free = std::find(free, to.end(), -1);
    *free++ = spec.dim(axis);
  }
  return TensorSpec{spec.dtype, to};
}

absl::StatusOr<Dims> WithBatch(const google::protobuf::RepeatedField<int64_t>& dims, bool batched) {
  Dims sizes(batched ? 1 : 0, -1);
  sizes.insert(sizes.end(), dims.begin(), dims.end());
  if (std::ssize(sizes) > kMaxRank ||
      std::ranges::any_of(sizes, [](int64_t size) { return size < -1; })) {
    return InvalidArgument("a shape must have at most %d sizes, each -1 or more", kMaxRank);
  }
  return sizes;
}

// The free axes, and the product of the others.
std::pair<int, int64_t> Extent(const Dims& sizes) {
  int64_t fixed = 1;
  for (const int64_t size : sizes) fixed = SaturatingMul(fixed, size < 0 ? 1 : size);
  return {std::ranges::count(sizes, -1), fixed};
}

template <class Entry>
void FillDims(const Parameter& own, bool batched, Entry& entry) {
  const Dims sizes = own.axes ? SizesOf(*own.axes) : Dims(batched ? 2 : 1, -1);
  entry.mutable_dims()->Assign(sizes.begin() + (batched && !sizes.empty() ? 1 : 0), sizes.end());
  if (!batched || sizes.size() != 1) return;
  entry.add_dims(1);
  entry.mutable_reshape();
}

template <class Entry>
absl::StatusOr<Port> MakePort(const Parameter& own, bool batched, Entry& entry) {
  Port port = {.outer = {own.name, own.dtype}};
  if (own.dtype) {
    const inference::DataType type = ConfigType(*own.dtype);
    if (entry.data_type() != inference::TYPE_INVALID && entry.data_type() != type) {
      return InvalidArgument("data_type is %s, and the model has %s",
                             inference::DataType_Name(entry.data_type()),
                             inference::DataType_Name(type));
    }
    entry.set_data_type(type);
  }
  if (entry.dims().empty()) {
    FillDims(own, batched, entry);
    if (!own.axes) return port;
  }
  ASSIGN_OR_RETURN(const Dims outer, WithBatch(entry.dims(), batched));
  port.outer.axes.emplace();
  for (const int64_t size : outer) port.outer.axes->push_back({size});
  if (entry.has_reshape()) {
    ASSIGN_OR_RETURN(port.inner, WithBatch(entry.reshape().shape(), batched));
    if (Extent(outer) != Extent(*port.inner)) {
      return InvalidArgument("dims %s cannot be reshaped to %s", FormatInts(outer),
                             FormatInts(*port.inner));
    }
  }
  if (own.axes && !Agree(port.inner.value_or(outer), SizesOf(*own.axes))) {
    return InvalidArgument("its shape comes to %s%s, and the model has %s",
                           FormatInts(port.inner.value_or(outer)),
                           batched ? " with the axis of max_batch_size" : "", own.ShapeText());
  }
  return port;
}

template <class Entry>
absl::StatusOr<std::vector<Port>> MakePorts(std::string_view kind, std::span<const Parameter> own,
                                            bool batched, Entries<Entry>& entries) {
  std::vector<std::string_view> names;
  absl::flat_hash_map<std::string_view, int> positions;
  for (const Parameter& parameter : own) {
    positions.emplace(parameter.name, names.size());
    names.push_back(parameter.name);
  }
  std::vector<Port> ports;
  std::vector<bool> seen(own.size());
  for (Entry& entry : entries) {
    const auto found = positions.find(entry.name());
    if (found == positions.end())
      return InvalidArgument("%s", UnknownName(kind, entry.name(), names));
    const std::string context = absl::StrFormat("%s %s", kind, Quote(entry.name()));
    if (seen[found->second]) return InvalidArgument("%s is listed twice", context);
    seen[found->second] = true;
    absl::StatusOr<Port> port = MakePort(own[found->second], batched, entry);
    RETURN_IF_ERROR(WithContext(port.status(), context));
    ports.push_back(*std::move(port));
    ports.back().position = found->second;
  }
  return ports;
}

template <class Entry>
void AddMissing(std::span<const Parameter> own, Entries<Entry>& entries) {
  absl::flat_hash_set<std::string> listed;
  for (const Entry& entry : entries) listed.insert(entry.name());
  for (const Parameter& parameter : own) {
    if (listed.insert(parameter.name).second) entries.Add()->set_name(parameter.name);
  }
}

// Whether every tensor's first axis is free, and no entry spells it out.
template <class Entry>
bool CouldBatch(std::span<const Parameter> own, const Entries<Entry>& entries, size_t min_rank) {
  return !own.empty() && std::ranges::all_of(own, [&](const Parameter& parameter) {
    const auto& axes = parameter.axes;
    return axes && axes->size() >= min_rank && (*axes)[0].size < 0 &&
           std::none_of(
               entries.begin(), entries.end(),
               [&](const Entry& entry) {
                 return entry.name() == parameter.name && entry.dims_size() == std::ssize(*axes);
               });
  });
}

absl::StatusOr<Tensor> ReadLabels(const std::string& path, const ReadFile& read,
                                  const AccountPtr& account) {
  ASSIGN_OR_RETURN(const std::string bytes, read(path));
  ASSIGN_OR_RETURN(const std::string_view text, SkipByteOrderMark(bytes));
  const int64_t count = std::ranges::count(text, '\n') + 1;
  ASSIGN_OR_RETURN(Tensor labels, Tensor::Allocate({DType::kString, {count}}, account));
  auto* next = labels.mutable_data<StringElement>();
  for (const absl::string_view line : absl::StrSplit(ToAbsl(text), '\n')) {
    *next++ = ToStd(absl::StripTrailingAsciiWhitespace(line));
  }
  RETURN_IF_ERROR(labels.OwnStrings(account));
  return labels;
}

}  // namespace

absl::StatusOr<TensorSpec> Port::Inward(const TensorSpec& spec) const {
  // The model's own shape is as good as the one that it is reshaped from.
  if (!outer.axes || (inner && inner->size() != outer.axes->size() && Agree(*inner, spec.dims()))) {
    return spec;
  }
  const Dims sizes = SizesOf(*outer.axes);
  return Respell(spec, sizes, inner.value_or(sizes));
}

absl::StatusOr<TensorSpec> Port::Outward(const TensorSpec& spec) const {
  return inner ? Respell(spec, *inner, SizesOf(*outer.axes)) : spec;
}

absl::StatusOr<Interface> Interface::Make(inference::ModelConfig config, const Signature& model,
                                          bool in_triton_layout, const ReadFile& read,
                                          const AccountPtr& account) {
  Interface made = {.max_rows = config.max_batch_size()};
  const size_t min_rank = in_triton_layout ? 1 : 2;
  if (made.max_rows == 0 && (config.input().empty() || config.output().empty()) &&
      CouldBatch(model.inputs, config.input(), min_rank) &&
      CouldBatch(model.outputs, config.output(), min_rank)) {
    config.set_max_batch_size(kDefaultMaxBatchSize);
    config.mutable_dynamic_batching();
  }
  config.set_platform(kPlatform);
  config.set_backend(kBackend);
  if (!config.has_version_policy())
    config.mutable_version_policy()->mutable_latest()->set_num_versions(1);
  AddMissing(model.inputs, *config.mutable_input());
  if (config.output().empty()) AddMissing(model.outputs, *config.mutable_output());

  const bool batched = config.max_batch_size() > 0;
  ASSIGN_OR_RETURN(made.inputs, MakePorts("input", model.inputs, batched, *config.mutable_input()));
  ASSIGN_OR_RETURN(made.outputs,
                   MakePorts("output", model.outputs, batched, *config.mutable_output()));
  for (int i = 0; i < config.output_size(); ++i) {
    const std::string& path = config.output(i).label_filename();
    if (path.empty()) continue;
    absl::StatusOr<Tensor> labels = ReadLabels(path, read, account);
    RETURN_IF_ERROR(About(labels.status(), "label_filename", path));
    made.outputs[i].labels = *std::move(labels);
  }
  made.config = std::move(config);
  return made;
}

}  // namespace tensord::triton
