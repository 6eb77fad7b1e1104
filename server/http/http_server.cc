#include "server/http/http_server.h"

#include <sys/socket.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <condition_variable>
#include <future>
#include <limits>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/scanner.h"

namespace tensord::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast::http;
using Error = boost::system::error_code;
using Socket =
    asio::basic_stream_socket<asio::generic::stream_protocol, asio::io_context::executor_type>;

// One type for all, so that Asio's templates are compiled once.
using Completion = std::function<void(Error, size_t)>;

constexpr size_t kMaxHeaderBytes = 16 << 10;
constexpr size_t kSmallReadBytes = 4 << 10;
constexpr size_t kLargeReadBytes = 64 << 10;

constexpr std::chrono::seconds kHandshakeTime(20);
constexpr std::chrono::seconds kCertificateRefresh(1);

// Closing with unread bytes would reset the connection, and the peer would lose the response.
constexpr std::chrono::seconds kLingerTime(10);

// For a request that was sent before its client could know of the drain.
constexpr std::chrono::milliseconds kDrainGrace(250);

std::string_view Viewed(boost::beast::string_view text) { return {text.data(), text.size()}; }

// Hands the body to an observer as it is parsed.
struct ObservedBody {
  // NOLINTBEGIN(readability-identifier-naming): Beast's Body concept.
  struct value_type {
    Exchange::Observer* observer = nullptr;
    absl::Status status;
  };

  struct reader {
    template <class Header>
    reader(Header& /*header*/, value_type& body) : body(body) {}

    static void init(const boost::optional<uint64_t>& /*length*/, Error& error) { error = {}; }
    static void finish(Error& error) { error = {}; }

    size_t put(asio::const_buffer part, Error& error) {
      body.status = body.observer->OnBody({static_cast<const char*>(part.data()), part.size()});
      error = body.status.ok() ? Error() : beast::error::body_limit;
      return part.size();
    }

    value_type& body;
  };
  // NOLINTEND(readability-identifier-naming)
};

// Null if the files changed while they were read.
std::shared_ptr<asio::ssl::context> MakeTlsContext(const TlsFiles& files) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX* const settings = context->native_handle();
  SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION);
  SSL_CTX_set_options(settings, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_num_tickets(settings, 0);
  SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
  bool usable = SSL_CTX_use_certificate_chain_file(settings, files.cert.c_str()) == 1 &&
                SSL_CTX_use_PrivateKey_file(settings, files.key.c_str(), SSL_FILETYPE_PEM) == 1;
  if (!files.client_ca.empty()) {
    SSL_CTX_set_verify(settings, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    usable = usable && SSL_CTX_load_verify_file(settings, files.client_ca.c_str()) == 1;
  }
  return usable ? context : nullptr;
}

}  // namespace

struct HttpServer::Shared {
  explicit Shared(Options options) : options(std::move(options)) {}

  void Post(std::function<void()> work) { asio::post(io, std::move(work)); }
  void Adopt(int descriptor);
  void ForEachConnection(void (Connection::*act)());

  const Options options;
  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> running{io.get_executor()};

  // Only for the thread.
  bool draining = false;
  std::shared_ptr<asio::ssl::context> tls;
  Clock::time_point tls_made;

  std::mutex mutex;
  std::condition_variable emptied;
  std::map<Connection*, std::weak_ptr<Connection>> connections;

  std::thread thread{[this] { io.run(); }};
};

// A read is always under way, unless much is waiting to be parsed: that is how it notices a peer
// that leaves. Every event ends in Advance.
class HttpServer::Connection final : public Exchange,
                                     public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& server, Socket socket)
      : server_(server), socket_(std::move(socket)), timer_(server.io) {}

  ~Connection() override {
    const std::lock_guard lock(server_.mutex);
    server_.connections.erase(this);
    server_.emptied.notify_all();
  }

  void Start() {
    if (server_.options.certificates == nullptr) return AwaitRequest();
    tls_.emplace(socket_, *server_.tls);
    CloseIn(kHandshakeTime);
    tls_->async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](Error error) {
      error ? self->Close() : self->AwaitRequest();
    });
  }

  void Drain() {
    if (state_ != State::kServing && state_ != State::kResponding) CloseIn(kDrainGrace);
  }

  void Close() {
    if (std::exchange(closed_, true)) return;
    Error ignored;
    socket_.close(ignored);
    timer_.cancel();
    if (observer_ != nullptr && state_ == State::kServing) observer_->OnPeerGone();
    EndBody(absl::CancelledError("the caller left"));
  }

  std::string_view verb() const override { return Viewed(parser_->get().method_string()); }

  std::string_view path() const override {
    const std::string_view target = Viewed(parser_->get().target());
    return target.substr(0, target.find('?'));
  }

  std::optional<std::string_view> Header(std::string_view name) const override {
    const auto found = parser_->get().find({name.data(), name.size()});
    return found == parser_->get().end() ? std::nullopt : std::optional(Viewed(found->value()));
  }

  std::optional<uint64_t> body_bytes() const override {
    return parser_->chunked() ? std::nullopt : std::optional(parser_->content_length().value_or(0));
  }

  std::string PeerAddress() const override { return peer_; }
  void Observe(Observer& observer) override { observer_ = &observer; }

  void ReadBody() override {
    server_.Post([self = shared_from_this()] { self->BeginBody(); });
  }

  void Respond(Response response) override {
    server_.Post([self = shared_from_this(), response = std::move(response)]() mutable {
      self->BeginResponse(std::move(response));
    });
  }

  void Sever() override {
    server_.Post([self = shared_from_this()] { self->Close(); });
  }

 private:
  enum class State : uint8_t { kIdle, kHeader, kServing, kResponding, kLingering };

  void CloseIn(Clock::duration time) {
    if (closed_) return;
    timer_.expires_after(server_.draining ? std::min<Clock::duration>(time, kDrainGrace) : time);
    timer_.async_wait([self = shared_from_this()](Error error) {
      if (!error && self->timer_.expiry() <= Clock::now()) self->Close();
    });
  }

  void KeepOpen() { timer_.expires_at(Clock::time_point::max()); }

  void AwaitRequest() {
    state_ = State::kIdle;
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(std::numeric_limits<uint64_t>::max());
    if (unread_.capacity() > kMaxHeaderBytes) unread_.shrink_to_fit();
    CloseIn(server_.options.idle_timeout);
    Advance();
  }

  void Advance() {
    if (closed_) return;
    if (state_ == State::kLingering) unread_.clear();
    if (state_ <= State::kHeader && !unread_.empty()) ParseHeader();
    if (wants_body_) ParseBody();
    if (!closed_ && !reading_ && (wants_body_ || unread_.size() <= kMaxHeaderBytes)) Read();
  }

  void Read() {
    reading_ = true;
    const bool is_large = wants_body_ && body_bytes().value_or(kLargeReadBytes) > kSmallReadBytes;
    chunk_.resize(is_large ? kLargeReadBytes : kSmallReadBytes);
    chunk_.shrink_to_fit();
    Completion done = [self = shared_from_this()](Error error, size_t count) {
      self->reading_ = false;
      if (!error) {
        self->unread_.append(self->chunk_.data(), count);
        self->Advance();
      } else if (self->state_ == State::kResponding && error == asio::error::eof) {
        self->keep_alive_ = false;
      } else {
        self->Close();
      }
    };
    tls_ ? tls_->async_read_some(asio::buffer(chunk_), std::move(done))
         : socket_.async_read_some(asio::buffer(chunk_), std::move(done));
  }

  // Until the parser needs more, or `stop` holds.
  Error Feed(bool (beast::basic_parser<true>::*stop)() const) {
    Error error;
    size_t used = 0;
    while (!error && !((*parser_).*stop)() && used < unread_.size()) {
      used += parser_->put(asio::buffer(unread_) + used, error);
    }
    unread_.erase(0, used);
    if (error != beast::error::need_more) return error;
    return unread_.size() > kMaxHeaderBytes ? beast::error::header_limit : Error();
  }

  void ParseHeader() {
    if (std::exchange(state_, State::kHeader) == State::kIdle)
      CloseIn(server_.options.header_timeout);
    const Error error = Feed(&beast::basic_parser<true>::is_header_done);
    if (!error && !parser_->is_header_done()) return;
    state_ = State::kServing;
    KeepOpen();
    if (!error) return server_.options.serve(shared_from_this());
    BeginResponse({.status = error == beast::error::header_limit ? 431 : 400,
                   .text = absl::StrCat(
                       R"({"error":)",
                       FormatString("the request is not HTTP/1.1: " + error.message()), "}")});
  }

  void BeginBody() {
    wants_body_ = true;
    if (closed_) return EndBody(absl::CancelledError("the caller left"));
    parser_->get().body().observer = observer_;
    if (absl::EqualsIgnoreCase(ToAbsl(Header("expect").value_or("")), "100-continue")) {
      Write({asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n"))},
            &Connection::WriteResponse);
    }
    Advance();
  }

  void ParseBody() {
    const Error error = Feed(&beast::basic_parser<true>::is_done);
    absl::Status status = parser_->get().body().status;
    if (error) status.Update(InvalidArgument("the body is not HTTP/1.1: %s", error.message()));
    if (!status.ok() || parser_->is_done()) EndBody(std::move(status));
  }

  void EndBody(absl::Status status) {
    if (std::exchange(wants_body_, false)) observer_->OnBodyEnd(std::move(status));
  }

  void BeginResponse(Response response) {
    EndBody(absl::CancelledError("the call has been answered"));
    state_ = State::kResponding;
    response_ = std::move(response);
    keep_alive_ = parser_->is_done() && parser_->keep_alive() && !server_.draining &&
                  Clock::now() - opened_ < server_.options.max_age;
    // An observer watches over the time by itself.
    if (observer_ == nullptr) CloseIn(server_.options.header_timeout);
    if (!writing_) WriteResponse();
  }

  void WriteResponse() {
    if (state_ != State::kResponding) return;
    std::vector<asio::const_buffer> buffers(1);
    for (const Tensor& piece : response_.pieces) buffers.emplace_back(piece.data(), piece.bytes());
    buffers.push_back(asio::buffer(response_.text));
    const std::string_view reason =
        Viewed(beast::obsolete_reason(static_cast<beast::status>(response_.status)));
    head_ = absl::StrFormat("HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n",
                            response_.status, reason, response_.content_type,
                            asio::buffer_size(buffers));
    for (const auto& [name, value] : response_.headers)
      absl::StrAppend(&head_, name, ": ", value, "\r\n");
    absl::StrAppend(&head_, "Connection: ", keep_alive_ ? "keep-alive" : "close", "\r\n\r\n");
    buffers[0] = asio::buffer(head_);
    if (parser_->get().method() == beast::verb::head) buffers.resize(1);
    Write(buffers, &Connection::EndResponse);
  }

  void Write(const std::vector<asio::const_buffer>& buffers, void (Connection::*next)()) {
    writing_ = true;
    Completion done = [self = shared_from_this(), next](Error error, size_t) {
      self->writing_ = false;
      if (error) self->Close();
      ((*self).*next)();
    };
    const auto as_much_as_fits = [](const Error& error, size_t) {
      return error ? 0 : std::numeric_limits<size_t>::max();
    };
    tls_ ? asio::async_write(*tls_, buffers, as_much_as_fits, std::move(done))
         : asio::async_write(socket_, buffers, as_much_as_fits, std::move(done));
  }

  void EndResponse() {
    response_ = {};
    if (Observer* const observer = std::exchange(observer_, nullptr)) observer->OnDone();
    if (keep_alive_) return AwaitRequest();
    state_ = State::kLingering;
    Error ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
    CloseIn(kLingerTime);
    Advance();
  }

  Shared& server_;
  Socket socket_;
  const std::string peer_ = PeerOf(socket_.native_handle());
  const Clock::time_point opened_ = Clock::now();
  std::optional<asio::ssl::stream<Socket&>> tls_;
  asio::steady_timer timer_;

  State state_ = State::kIdle;
  bool closed_ = false;
  bool reading_ = false;
  bool writing_ = false;
  std::vector<char> chunk_;
  std::string unread_;

  std::optional<beast::request_parser<ObservedBody>> parser_;
  Observer* observer_ = nullptr;
  bool wants_body_ = false;
  bool keep_alive_ = false;
  std::string head_;
  Response response_;
};

void HttpServer::Shared::Adopt(int descriptor) {
  Socket socket(io);
  Error error;
  socket.assign({AF_UNSPEC, 0}, descriptor, error);
  if (error) return static_cast<void>(Descriptor(descriptor));
  if (options.certificates != nullptr &&
      (tls == nullptr || Clock::now() - tls_made > kCertificateRefresh)) {
    if (auto made = MakeTlsContext(options.certificates->copies())) tls = std::move(made);
    if (tls == nullptr) return;
    tls_made = Clock::now();
  }
  const auto connection = std::make_shared<Connection>(*this, std::move(socket));
  {
    const std::lock_guard lock(mutex);
    connections[connection.get()] = connection;
  }
  connection->Start();
}

// Returns once it is done.
void HttpServer::Shared::ForEachConnection(void (Connection::*act)()) {
  const auto done = std::make_shared<std::promise<void>>();
  std::future<void> finished = done->get_future();
  Post([this, act, done] {
    draining = true;
    std::unique_lock lock(mutex);
    const auto open = connections;
    lock.unlock();
    for (const auto& [key, weak] : open) {
      if (const std::shared_ptr<Connection> connection = weak.lock()) ((*connection).*act)();
    }
    done->set_value();
  });
  finished.wait();
}

HttpServer::HttpServer(Options options, ListeningSockets sockets, DescriptorRange range)
    : shared_(std::make_unique<Shared>(std::move(options))),
      acceptor_(std::move(sockets), range, [shared = shared_.get()](Descriptor connection) {
        shared->Post([shared, descriptor = connection.Release()] { shared->Adopt(descriptor); });
      }) {}

HttpServer::~HttpServer() {
  acceptor_.Stop();
  shared_->ForEachConnection(&Connection::Close);
  AwaitClosed(Clock::time_point::max());
  shared_->running.reset();
  shared_->thread.join();
}

int HttpServer::connections() const { return acceptor_.connections(); }

void HttpServer::Drain() {
  acceptor_.Stop();
  shared_->ForEachConnection(&Connection::Drain);
}

bool HttpServer::AwaitClosed(Clock::time_point deadline) {
  std::unique_lock lock(shared_->mutex);
  return shared_->emptied.wait_until(lock, deadline,
                                     [this] { return shared_->connections.empty(); });
}

}  // namespace tensord::http
