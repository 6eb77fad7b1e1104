#include "server/http/door.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "kernels/core/utf8.h"
#include "server/http/http_call.h"
#include "server/http/infer_handler.h"
#include "server/http/json_reader.h"
#include "server/http/json_writer.h"
#include "server/http/routes.h"
#include "server/inference/queries.h"

namespace tensord::http {
namespace {

using Kind = Route::Kind;

// Whether `authority` is one that nobody's DNS can point elsewhere: an address, or localhost.
bool NeedsNoDns(std::string_view authority) {
  const std::string host = absl::AsciiStrToLower(ToAbsl(authority.substr(0, authority.find(':'))));
  return host.starts_with('[') || host == "localhost" || host.ends_with(".localhost") ||
         host.find_first_not_of("0123456789.") == std::string::npos;
}

// A browser lets any page post to any address, and says which page it was. A page may also have its
// own name turned to loopback, and then read what it gets from there.
absl::Status CheckNotFromWebPage(const Call& call, bool is_local) {
  const std::string_view host = call.Header("host").value_or("");
  const std::optional<std::string_view> origin = call.Header("origin");
  if (origin && !(NeedsNoDns(host) && origin->ends_with(absl::StrFormat("://%s", host)))) {
    return absl::PermissionDeniedError(absl::StrFormat(
        "a web page at %s may not call a server that has no --token_file", Quote(*origin)));
  }
  if (!is_local || NeedsNoDns(host)) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrFormat(
      "Host must be localhost or an address on a loopback server that has no --token_file, got %s",
      Quote(host)));
}

void SetText(Query::Message& message, std::string_view field, const std::string& text) {
  if (text.empty()) return;
  message.GetReflection()->SetString(
      &message, message.GetDescriptor()->FindFieldByName(std::string(field)), text);
}

Task<absl::Status> Answer(HttpCall& call, const Backend& backend, const RouteMatch& match,
                          const Query& query) {
  const std::unique_ptr<Query::Message> request(query.request->New());
  const std::unique_ptr<Query::Message> answer(query.response->New());
  CO_ASSIGN_OR_RETURN(const Body body, co_await call.ReadBody(Query::kMaxRequestBytes, nullptr));
  if (!body.bytes().empty()) {
    const Environment uncounted = {backend.pool, call.job().environment().cancellation, nullptr};
    CO_RETURN_IF_ERROR(ReadJson(body.bytes(), *request, uncounted).status());
  }
  if (!IsUtf8(match.name + match.version))
    co_return InvalidArgument("a name must be UTF-8, got %s", Quote(match.name));
  SetText(*request, match.route->name_field, match.name);
  SetText(*request, "version", match.version);
  CO_RETURN_IF_ERROR(co_await query.answer(*request, backend, *answer, call.job()));

  Response& response = call.response();
  if (match.route->kind == Kind::kOnlyField) {
    AppendFieldJson(*answer, *answer->GetDescriptor()->field(0), response.text);
  } else {
    AppendJson(*answer, response.text);
  }
  if (match.route->kind == Kind::kProbe && answer->ByteSizeLong() == 0) response.status = 400;
  co_return absl::OkStatus();
}

const Query* QueryOf(const Route& route) {
  const auto found = std::ranges::find(InferenceQueries(), route.method, &Query::name);
  return found == InferenceQueries().end() ? nullptr : &*found;
}

Task<absl::Status> Handle(HttpCall& call, const Door& door, absl::StatusOr<RouteMatch> match) {
  if (!door.backend.reception.asks_for_token())
    CO_RETURN_IF_ERROR(CheckNotFromWebPage(call, door.is_local));
  CO_RETURN_IF_ERROR(match.status());
  const Route& route = *match->route;
  const std::string_view verb = call.exchange().verb();
  if ((verb == "HEAD" ? "GET" : verb) != route.verb) {
    call.RefuseVerb(std::string(route.verb));
    co_return InvalidArgument("the method must be %s, got %s", route.verb, Quote(verb));
  }
  if (const Query* query = QueryOf(route))
    co_return co_await Answer(call, door.backend, *match, *query);
  if (route.kind != Kind::kMetrics) co_return co_await HandleInfer(call, door.backend, *match);
  call.response() = {.content_type = kMetricsType, .text = door.metrics()};
  co_return absl::OkStatus();
}

}  // namespace

void Door::Serve(std::shared_ptr<Exchange> exchange) const {
  absl::StatusOr<RouteMatch> match = FindRoute(exchange->path());
  const Query* const query = match.ok() ? QueryOf(*match->route) : nullptr;
  auto owned = std::make_unique<HttpCall>(std::move(exchange), backend);
  HttpCall& call = *owned;
  call.subject().method = match.ok() ? match->route->method : "unknown";
  backend.reception.Serve(std::move(owned), query != nullptr ? query->access : Access::kWithToken,
                          Handle(call, *this, std::move(match)));
}

void ServeScrape(Exchange& exchange, const MetricsPage& metrics) {
  const bool found = exchange.path() == "/metrics";
  exchange.Respond({.status = found ? 200 : 404,
                    .content_type = kMetricsType,
                    .text = found ? metrics() : "Try /metrics.\n"});
}

}  // namespace tensord::http
