#include "client/cli/tables.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "google/protobuf/util/json_util.h"
#include "kernels/core/utf8.h"

namespace tensord::cli {

void PrintTable(std::string_view indent, std::vector<Row> rows) {
  std::vector<int64_t> widths(rows.empty() ? 0 : rows.front().size());
  for (Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = EscapeUnprintable(row[i]);
      widths[i] = std::max(widths[i], CountCharacters(row[i]));
    }
  }
  for (const Row& row : rows) {
    std::string text(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] > 0) text.append(row[i]).append(widths[i] - CountCharacters(row[i]) + 2, ' ');
    }
    absl::PrintF("%s\n", absl::StripTrailingAsciiWhitespace(text));
  }
}

void PrintSection(std::string_view title, const std::vector<Row>& rows) {
  if (rows.empty()) return;
  absl::PrintF("\n%s:\n", title);
  PrintTable("  ", rows);
}

absl::Status PrintJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  std::string json;
  const auto printed = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!printed.ok()) return absl::InternalError(printed.ToString());
  absl::PrintF("%s\n", json);
  return absl::OkStatus();
}

}  // namespace tensord::cli
