// Prints docs/kernel-reference.md from the registry.

#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "kernels/kernels.h"

namespace tensord {
namespace {

constexpr char kIntroduction[] = R"(# Kernel reference

Generated from the kernels' declarations by `cmake --build build --target update_kernel_reference`.
[Kernels](kernels.md) has the rules that they share. An example's arguments are those of
`tensorctl run NAME`, each in quotes.
)";

std::string Cell(std::string_view text) {
  return absl::StrReplaceAll(ToAbsl(text), {{"|", "\\|"}});
}

std::string Types(DTypeSet dtypes) {
  std::string listed = dtypes.ToString();
  if (listed == kAnyDType.ToString()) return "any type";
  if (listed == kNumbers.ToString()) return "any type but string and uint64";
  if (listed == (kReals | kUint64s).ToString()) return "bool, any integer or any float";
  if (listed == kReals.ToString()) return "bool, any integer but uint64, or any float";
  if (listed == kRealsTo32.ToString()) return "bool, or an integer or float of up to 32 bits";
  return listed;
}

std::string Row(const Input& input) {
  std::string name = absl::StrFormat("`%s`", input.name);
  if (input.arity == Arity::kList) {
    const std::string prefix = input.name.empty() ? "" : absl::StrFormat("%s.", input.name);
    name = absl::StrFormat("`%s0`, `%s1`, ...", prefix, prefix);
  }
  return absl::StrFormat("| %s | tensor of %s | %s | |\n", name, Types(input.dtypes),
                         input.arity == Arity::kOptional ? "optional" : "");
}

std::string Row(const Attr& attr) {
  std::string type(AttrTypeName(attr.type));
  if (!attr.choices.empty()) {
    const auto code = [](std::string* out, std::string_view text) {
      absl::StrAppendFormat(out, "`%s`", text);
    };
    absl::StrAppend(&type, ": ", absl::StrJoin(attr.choices, ", ", code));
  }
  std::string fallback;
  if (attr.default_value) {
    fallback =
        attr.default_value->is_null() ? "optional" : "`" + attr.default_value->ToString() + "`";
  }
  return absl::StrFormat("| `%s` | %s | %s | %s |\n", attr.name, type, Cell(fallback),
                         Cell(attr.doc));
}

void Print(const Kernel& kernel) {
  std::cout << "\n### " << kernel.name << "\n\n" << kernel.doc << "\n\n";
  std::cout << "| Argument | Type | Default | |\n| --- | --- | --- | --- |\n";
  for (const Input& input : kernel.inputs) std::cout << Row(input);
  for (const Attr& attr : kernel.attrs) std::cout << Row(attr);
  std::vector<std::string> outputs;
  outputs.reserve(kernel.outputs.size());
  for (const Output& output : kernel.outputs)
    outputs.push_back(absl::StrFormat("`%s`", output.name));
  std::cout << "\nGives " << (outputs.empty() ? "`0`, `1` and so on" : absl::StrJoin(outputs, ", "))
            << (kernel.data_dependent_shape ? ", in sizes that depend on the data" : "")
            << ". Example: `" << kernel.example << "`\n";
}

void PrintReference() {
  std::map<std::string_view, std::vector<const Kernel*>> families;
  for (const Kernel& kernel : AllKernels().kernels()) families[kernel.family].push_back(&kernel);
  std::cout << kIntroduction;
  for (const auto& [family, kernels] : families) {
    std::cout << "\n## " << family << "\n";
    for (const Kernel* kernel : kernels) Print(*kernel);
  }
}

}  // namespace
}  // namespace tensord

int main() { tensord::PrintReference(); }
