// The commands that look inside a stored model.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/exit_code.h"
#include "client/cli/invocation.h"
#include "client/cli/output_files.h"
#include "client/cli/tables.h"
#include "kernels/core/number_text.h"
#include "kernels/core/scanner.h"
#include "kernels/core/status_macros.h"
#include "proto/tensor_codec.h"

namespace tensord::cli {
namespace {

using Profile = v1::ProfileModelResponse;

// A word that names no input gives the size of a free axis.
absl::StatusOr<Profile> Fetch(const client::Client& client, const CommandLine& line, int runs) {
  std::vector<std::string> words = line.words;
  words[0] = "model";
  ASSIGN_OR_RETURN(Invocation invocation, ParseInvocation(client, line.call, words));
  ASSIGN_OR_RETURN(const auto models, client.ListModels(words[1], line.call));
  v1::ProfileModelRequest request;
  request.set_model(words[1]);
  request.set_runs(runs);
  std::erase_if(invocation.inputs, [&](const auto& word) {
    const auto& inputs = models.at(0).inputs();
    const std::optional<int64_t> size = ParseInteger(word.second);
    if (!size || std::any_of(inputs.begin(), inputs.end(),
                             [&](const auto& input) { return input.name() == word.first; }))
      return false;
    (*request.mutable_sizes())[word.first] = *size;
    return true;
  });
  ASSIGN_OR_RETURN(const auto inputs, LoadInputs(invocation));
  for (const auto& [name, tensor] : inputs)
    (*request.mutable_inputs())[name] = EncodeTensor(tensor);
  return client.ProfileModel(request, line.call);
}

template <class Map>
std::vector<Row> SortedRows(const Map& map) {
  std::vector<Row> rows;
  for (const auto& [key, value] : map) rows.push_back({key, absl::StrCat(value)});
  std::ranges::sort(rows);
  return rows;
}

Row Measures(const Profile::Step& step, double total) {
  std::string rate;
  if (step.seconds() > 0 && step.operations() > 0) {
    rate = absl::StrFormat("%6.1f GFLOP/s", step.operations() / step.seconds() / 1e9);
  } else if (step.seconds() > 0 && step.bytes() > 0) {
    rate = absl::StrFormat("%6.1f GB/s", static_cast<double>(step.bytes()) / step.seconds() / 1e9);
  }
  return {absl::StrFormat("%8.3f ms", step.seconds() * 1e3),
          absl::StrFormat("%5.1f%%", total > 0 ? 100 * step.seconds() / total : 0),
          rate,
          step.kernel(),
          step.outputs(),
          step.node()};
}

void Print(const Profile& profile, int runs) {
  double total = 0;
  std::map<std::string, Profile::Step> by_kernel;
  for (const Profile::Step& step : profile.steps()) {
    total += step.seconds();
    Profile::Step& sum = by_kernel[step.kernel()];
    sum.set_kernel(step.kernel());
    sum.set_seconds(sum.seconds() + step.seconds());
    sum.set_operations(sum.operations() + step.operations());
    sum.set_bytes(sum.bytes() + step.bytes());
  }
  absl::PrintF("%d steps take %.3f ms; each time is the median of %d runs\n", profile.steps_size(),
               total * 1e3, runs);
  PrintSection("Inputs", SortedRows(profile.inputs()));
  std::vector<Row> rows;
  for (const Profile::Step& step : profile.steps()) rows.push_back(Measures(step, total));
  PrintSection("Steps", rows);
  std::vector<Profile::Step> sums;
  for (const auto& [kernel, sum] : by_kernel) sums.push_back(sum);
  std::ranges::sort(sums, std::greater(), &Profile::Step::seconds);
  rows.clear();
  for (const Profile::Step& sum : sums) rows.push_back(Measures(sum, total));
  PrintSection("By kernel", rows);
}

// In Chrome's Trace Event Format, which counts in microseconds.
absl::Status WriteTrace(const Profile& profile, std::FILE* file) {
  std::fputs(R"({"traceEvents":[)", file);
  double start = 0;
  for (const Profile::Step& step : profile.steps()) {
    const double duration = std::round(step.seconds() * 1e9);
    absl::FPrintF(file,
                  R"(%s{"name":%s,"ph":"X","pid":1,"tid":1,"ts":%.3f,"dur":%.3f,)"
                  R"("args":{"node":%s,"outputs":%s,"details":%s,"operations":%.0f,"bytes":%d}})",
                  &step == &profile.steps(0) ? "\n" : ",\n", FormatString(step.kernel()),
                  start / 1e3, duration / 1e3, FormatString(step.node()),
                  FormatString(step.outputs()), FormatString(step.details()), step.operations(),
                  step.bytes());
    start += duration;
  }
  std::fputs("\n]}\n", file);
  return absl::OkStatus();
}

}  // namespace

absl::Status ProfileModel(const client::Client& client, const CommandLine& line) {
  ASSIGN_OR_RETURN(const Profile profile, Fetch(client, line, line.runs));
  OutputFiles files;
  for (const std::string& path : line.outputs) {
    RETURN_IF_ERROR(
        AsUsageError(files.Write(path, std::bind_front(WriteTrace, std::cref(profile)))));
  }
  RETURN_IF_ERROR(AsUsageError(files.Commit()));
  if (line.format == Format::kJson) return PrintJson(profile);
  Print(profile, line.runs);
  return absl::OkStatus();
}

absl::Status ExplainModel(const client::Client& client, const CommandLine& line) {
  ASSIGN_OR_RETURN(const Profile profile, Fetch(client, line, 0));
  if (line.format == Format::kJson) return PrintJson(profile);
  absl::PrintF("%d steps\n", profile.steps_size());
  PrintSection("Rewrites", SortedRows(profile.rewrites()));
  std::vector<Row> rows;
  for (const Profile::Step& step : profile.steps())
    rows.push_back({step.kernel(), step.node(), step.details()});
  PrintSection("Steps", rows);
  return absl::OkStatus();
}

}  // namespace tensord::cli
