// Attributes: the arguments of a kernel that are not tensors.

#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "kernels/core/dtype.h"
#include "kernels/core/shape.h"
#include "kernels/core/status.h"

namespace tensord {

// A value as a caller gives it: JSON's kinds without objects, and with exact integers.
struct AttrValue {
  using List = std::vector<AttrValue>;

  // NOLINTBEGIN(google-explicit-constructor): declarations spell defaults as plain literals.
  AttrValue() = default;
  AttrValue(bool flag) : value(flag) {}
  AttrValue(int number) : value(int64_t{number}) {}
  AttrValue(int64_t number) : value(number) {}
  AttrValue(double number) : value(number) {}
  AttrValue(const char* text) : value(std::string(text)) {}
  AttrValue(std::string text) : value(std::move(text)) {}
  AttrValue(List list) : value(std::move(list)) {}
  // NOLINTEND(google-explicit-constructor)

  bool operator==(const AttrValue& other) const = default;

  bool is_null() const { return value.index() == 0; }

  // Null unless the value is a `T`.
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&value);
  }

  // As JSON would spell it; abridged if it is long.
  std::string ToString() const;

  std::variant<std::monostate, bool, int64_t, double, std::string, List> value;
};

using AttrMap = std::vector<std::pair<std::string, AttrValue>>;

// The default of an attribute that may be left out, and that the kernel then works out.
inline const AttrValue kNullAttr;

// Wherever a number is wanted, a string may spell it. An integer may come as a whole double.
enum class AttrType : uint8_t {
  kBool,
  kInt,
  kFloat,
  kString,
  kDType,     // A dtype's name.
  kInts,      // A list of integers, or one.
  kFloats,    // A list of numbers, or one.
  kStrings,   // A list of strings.
  kIntPairs,  // [[before, after], ...]
  kScalar,    // One element of a tensor: a number, a bool or a string.
  kPadding,   // One of `choices`, one integer, or pairs.
};

// "integer", "list of integers", ...
std::string_view AttrTypeName(AttrType type);

// The declaration of an attribute.
struct Attr {
  std::string_view name;
  AttrType type;
  std::optional<AttrValue> default_value = std::nullopt;  // None if it is required.
  std::string_view doc = "";
  int64_t min = std::numeric_limits<int64_t>::min();  // Bounds every integer in the value.
  int64_t max = std::numeric_limits<int64_t>::max();
  std::vector<std::string_view> choices = {};  // If not empty, bounds every string in the value.
};

// Attributes that have been checked against their declarations, with defaults filled in.
//
// A getter requires that the name is declared with its type and that Has(name) holds.
class Attrs {
 public:
  // `declared` must outlive the result. A null value counts as absent. Those named in `later`
  // stay absent until they are Set.
  static absl::StatusOr<Attrs> Make(std::span<const Attr> declared, AttrMap given,
                                    std::span<const std::string_view> later = {});

  // Gives a tensor's elements, in row-major order, to the attribute that is declared as `name`: one
  // for a number, and two for each pair.
  absl::Status Set(std::string_view name, AttrValue::List elements);

  Attrs() = default;

  bool Declares(std::string_view name) const;

  // False only if the default is kNullAttr and the caller gave nothing.
  bool Has(std::string_view name) const { return !Value(name).is_null(); }

  bool Bool(std::string_view name) const;
  int64_t Int(std::string_view name) const;
  double Float(std::string_view name) const;
  const std::string& String(std::string_view name) const;
  DType Type(std::string_view name) const;
  Dims Ints(std::string_view name) const;  // One integer gives a list of one.
  std::vector<double> Floats(std::string_view name) const;
  std::vector<std::string> Strings(std::string_view name) const;
  std::vector<std::pair<int64_t, int64_t>> IntPairs(std::string_view name) const;

  // Writes a kScalar as one element of `dtype`, converted as by Cast. A StringElement points into
  // these Attrs. Fails if the value and the dtype do not go together.
  absl::Status Scalar(std::string_view name, DType dtype, void* element) const;

  // The checked value, with integers as int64_t and other numbers as double. It tells one integer
  // from a list of one, and which form a kPadding has.
  const AttrValue& Value(std::string_view name) const;

  // In the order of their declarations.
  std::span<const AttrValue> values() const { return values_; }

 private:
  std::span<const Attr> declared_;
  std::vector<AttrValue> values_;
};

}  // namespace tensord
