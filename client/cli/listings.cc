// The commands that describe a server.

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands.h"
#include "client/cli/tables.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"
#include "proto/attr_codec.h"
#include "proto/spec_codec.h"

namespace tensord::cli {
namespace {

// A newer server may have dtypes that this program does not know.
std::string NameOf(int dtype) {
  const absl::StatusOr<DType> known = DecodeDType(static_cast<v1::DataType>(dtype));
  return known.ok() ? std::string(DTypeName(*known)) : absl::StrCat("dtype ", dtype);
}

std::string ShellWord(absl::string_view word) {
  const auto is_plain = [](char symbol) {
    return absl::ascii_isalnum(symbol) ||
           std::string_view("=.,:_+-").find(symbol) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return std::string(word);
  return "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
}

Row InputRow(const v1::KernelInfo::Input& input) {
  std::string name = input.name();
  if (input.arity() == v1::KernelInfo::Input::ARITY_LIST) {
    name = name.empty() ? "0, 1, ..." : absl::StrCat(name, ".0, ", name, ".1, ...");
  }
  std::vector<std::string> dtypes;
  for (int dtype : input.dtypes()) dtypes.push_back(NameOf(dtype));
  for (int dtype : input.more_dtypes()) dtypes.push_back(NameOf(dtype));
  return {name, input.arity() == v1::KernelInfo::Input::ARITY_OPTIONAL ? "optional" : "",
          dtypes.size() == kAllDTypes.size() ? "any dtype" : absl::StrJoin(dtypes, ", ")};
}

Row AttrRow(const v1::KernelInfo::Attr& attr) {
  const AttrValue fallback = DecodeAttrValue(attr.default_value()).value_or(AttrValue());
  std::string need = attr.required() ? "required" : "optional";
  if (!fallback.is_null()) need = "default " + fallback.ToString();
  std::string doc = attr.doc();
  if (!attr.choices().empty()) {
    absl::StrAppend(&doc, doc.empty() ? "" : " ", "(", absl::StrJoin(attr.choices(), ", "), ")");
  }
  return {attr.name(), attr.type(), need, doc};
}

void Describe(const v1::KernelInfo& kernel) {
  absl::PrintF("%s (%s)\n%s\n", kernel.name(), kernel.family(), kernel.doc());
  std::vector<Row> inputs;
  for (const auto& input : kernel.inputs()) inputs.push_back(InputRow(input));
  PrintSection("Inputs", inputs);
  std::vector<Row> attrs;
  for (const auto& attr : kernel.attrs()) attrs.push_back(AttrRow(attr));
  PrintSection("Attributes", attrs);
  PrintSection("Outputs",
               {{kernel.outputs().empty() ? "0, 1, ..." : absl::StrJoin(kernel.outputs(), ", ")}});
  std::string example = "tensorctl run " + kernel.name();
  for (absl::string_view word : absl::StrSplit(kernel.example(), ' ', absl::SkipEmpty())) {
    absl::StrAppend(&example, " ", ShellWord(word));
  }
  PrintSection("Example", {{example}});
}

std::string TypeOf(const v1::Graph::Input& input) {
  Dims dims;
  for (const auto& dim : input.shape().dim()) dims.push_back(dim.size());
  return absl::StrCat(input.dtype() == v1::DT_INVALID ? "any" : NameOf(input.dtype()), "[",
                      input.has_shape() ? absl::StrJoin(dims, ",") : "...", "]");
}

void Describe(const v1::ModelInfo& model) {
  absl::PrintF("%s (SHA-256 %s)\n", EscapeUnprintable(model.name()), model.digest());
  for (const auto& [title, tensors] :
       {std::pair("Inputs", &model.inputs()), std::pair("Outputs", &model.output_types())}) {
    std::vector<Row> rows;
    for (const auto& tensor : *tensors) rows.push_back({tensor.name(), TypeOf(tensor)});
    PrintSection(title, rows);
  }
}

Row Summarize(const v1::KernelInfo& kernel) {
  const size_t stop = kernel.doc().find(". ");
  return {kernel.name(), kernel.doc().substr(0, stop == std::string::npos ? stop : stop + 1)};
}

Row Summarize(const v1::ModelInfo& model) {
  const auto append = [](std::string* text, const v1::Graph::Input& tensor) {
    absl::StrAppend(text, tensor.name(), ": ", TypeOf(tensor));
  };
  return {model.name(), model.digest().substr(0, 12),
          absl::StrCat("(", absl::StrJoin(model.inputs(), ", ", append), ") -> ",
                       absl::StrJoin(model.output_types(), ", ", append))};
}

Row Summarize(const v1::ModelProblem& problem) {
  const std::string kind(v1::ModelProblem::Kind_Name(problem.kind()));
  return {problem.version().empty() ? problem.name() : problem.name() + "/" + problem.version(),
          absl::AsciiStrToLower(kind.substr(kind.find('_') + 1)), problem.reason()};
}

std::string NameIn(const CommandLine& line) { return line.words.size() > 1 ? line.words[1] : ""; }

absl::Status Show(const auto& infos, const CommandLine& line) {
  std::vector<Row> rows;
  for (const auto& info : infos) {
    if (line.format == Format::kJson) {
      RETURN_IF_ERROR(PrintJson(info));
    } else if (NameIn(line).empty()) {
      rows.push_back(Summarize(info));
    } else {
      Describe(info);
    }
  }
  PrintTable("", rows);
  return absl::OkStatus();
}

}  // namespace

absl::Status ShowKernels(const client::Client& client, const CommandLine& line) {
  ASSIGN_OR_RETURN(const auto kernels, client.ListKernels(NameIn(line), line.call));
  return Show(kernels, line);
}

absl::Status ShowModels(const client::Client& client, const CommandLine& line) {
  ASSIGN_OR_RETURN(const auto folder, client.ListModelFolder(NameIn(line), line.call));
  RETURN_IF_ERROR(Show(folder.models(), line));
  std::vector<Row> problems;
  for (const auto& problem : folder.problems()) problems.push_back(Summarize(problem));
  if (line.format != Format::kJson) PrintSection("Not served", problems);
  for (size_t i = 0; line.format == Format::kJson && i < problems.size(); ++i) {
    // Each line of standard output is a model.
    absl::FPrintF(stderr, "%s\n", EscapeUnprintable(absl::StrJoin(problems[i], ": ")));
  }
  return absl::OkStatus();
}

absl::Status ShowInfo(const client::Client& client, const CommandLine& line) {
  ASSIGN_OR_RETURN(const v1::GetServerInfoResponse info, client.GetServerInfo(line.call));
  if (line.format == Format::kJson) return PrintJson(info);
  PrintTable("", {{"address", client.address()},
                  {"version", info.version()},
                  {"workers", absl::StrCat(info.workers())},
                  {"SIMD target", info.simd_target()},
                  {"memory limit", FormatBytes(info.memory_limit_bytes())},
                  {"memory used", FormatBytes(info.memory_used_bytes())},
                  {"memory limit of a session", FormatBytes(info.session_memory_limit_bytes())},
                  {"open sessions", absl::StrCat(info.sessions())},
                  {"largest message", FormatBytes(info.max_request_bytes())},
                  {"largest rank", absl::StrCat(info.max_rank())},
                  {"most nodes in a graph", absl::StrCat(info.max_graph_nodes())}});
  return absl::OkStatus();
}

absl::Status ShowHealth(const client::Client& client, const CommandLine& line) {
  client::CallOptions options = line.call;
  if (!options.timeout) options.timeout = std::chrono::seconds(10);
  ASSIGN_OR_RETURN(const bool serving, client.IsServing(options));
  absl::PrintF("%s\n", serving ? "SERVING" : "NOT_SERVING");
  return serving ? absl::OkStatus() : absl::FailedPreconditionError("the server is not serving");
}

}  // namespace tensord::cli
