#include "net/http_server.hpp"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <list>

#include "net/stream.hpp"
#include "os/clock.hpp"

namespace gpuvigil::net {
namespace {

namespace http = boost::beast::http;
using Connections = std::list<std::shared_ptr<Connection>>;

constexpr size_t largest_head = 8192;
constexpr size_t most_body_bytes_in_flight = size_t{64} << 20U;
constexpr size_t largest_ordinary_body = size_t{1} << 20U;  // A request that may have more is an upload.
constexpr double slowest_bytes_per_second = 16384;
constexpr double stall_seconds = 30;
constexpr size_t most_unsent_stream_bytes = size_t{4} << 20U;
constexpr size_t spare_connections = 32;  // Past the limit, for telling their clients so.
constexpr unsigned accepts_in_a_turn = 16;
constexpr double request_seconds = 10;
constexpr double stream_seconds = 60;
constexpr double idle_seconds = 150;
constexpr double linger_seconds = 2;

double seconds_for(size_t bytes) { return static_cast<double>(bytes) / slowest_bytes_per_second; }

}  // namespace

struct HttpServer::State {
  void accept();
  void limit_pages(const std::shared_ptr<const std::string>& page);

  Response refusal(unsigned status, std::string why) const {
    Response response = service.refuse ? service.refuse(status, std::move(why)) : text_response(status, why + '\n');
    if (status == 503) response.headers += "Retry-After: 5\r\n";
    return response;
  }

  Loop& loop;
  os::Fd socket;
  Service service;
  Loop::Subscription accepting;
  Connections strangers;  // The one that has been quiet longest is first.
  Connections known;
  std::list<std::weak_ptr<const std::string>> pages;  // Oldest first.
  size_t body_bytes = 0;
  size_t upload_bytes = 0;  // Counted apart, so that slow uploads keep no ordinary request out.
};

// The server's lists own it, and hanging up takes it off them.
struct Connection : std::enable_shared_from_this<Connection> {
  Connection(HttpServer::State& owner, os::Fd socket)
      : server(owner), stream(owner.loop, std::move(socket), owner.service.tls) {}

  // Makes a handler that keeps the connection alive while it runs.
  template <typename Work>
  auto held(Work work) {
    return [this, work](auto result) {
      const auto self = shared_from_this();
      result ? work(result) : hang_up();
    };
  }

  void allow(double seconds) { deadline = os::Clock::real_uptime() + seconds; }

  void hang_up() {
    if (std::exchange(closed, true)) return;
    const auto self = shared_from_this();
    stream.close();
    end_request();
    (known ? server.known : server.strangers).erase(place);
  }

  size_t& bytes_in_flight() const {
    return largest_body > largest_ordinary_body ? server.upload_bytes : server.body_bytes;
  }

  void end_request() {
    bytes_in_flight() -= std::exchange(reserved, 0);
    parser.reset();
  }

  void read() {
    stream.read(held([this](const Result<std::string_view>& bytes) {
      if (bytes->empty()) return hang_up();
      if (lingering) return read();
      unread += *bytes;
      parse();
    }));
  }

  Request request() const {
    const auto& message = parser->get();
    const std::string_view target = message.target();
    return {head_only ? "GET" : std::string_view(message.method_string()),
            target,
            target.substr(0, target.find('?')),
            message[http::field::authorization],
            message.body(),
            uid,
            [&message](std::string_view name) { return std::string_view(message[name]); }};
  }

  void refuse(Response response) {
    keep_alive = false;
    answer(std::move(response));
  }

  void refuse_size() {
    refuse(server.refusal(413, fmt::format("The request is too large: its body may have {} bytes", largest_body)));
  }

  // False if it is refused.
  bool admit() {
    const auto& message = parser->get();
    head_only = message.method() == http::verb::head;
    keep_alive = parser->keep_alive() && message.version() == 11;
    HttpServer::Admission admission = server.service.admit ? server.service.admit(request()) : HttpServer::Admission{};
    largest_body = admission.largest_body;
    answer_seconds = admission.answer_seconds;
    const size_t length = parser->content_length().value_or(parser->chunked() ? largest_body : 0);
    if (admission.refusal) {
      keep_alive &= parser->is_done();
      answer(std::move(*admission.refusal));
    } else if (!known && admission.known && server.known.size() >= server.service.most_connections) {
      refuse(server.refusal(
          503, fmt::format("The server has as many connections as it may: {}", server.service.most_connections)));
    } else if (length > largest_body) {
      refuse_size();
    } else if (length > largest_head && bytes_in_flight() + length > most_body_bytes_in_flight) {
      refuse(server.refusal(503, "The server is reading too many large requests"));
    } else {
      bytes_in_flight() += reserved = length;
      parser->body_limit(largest_body);
      Connections& from = known ? server.known : server.strangers;
      Connections& to = (known |= admission.known) ? server.known : server.strangers;
      to.splice(to.end(), from, place);
      return true;
    }
    return false;
  }

  void parse() {
    if (!parser) {
      parser = std::make_unique<http::request_parser<http::string_body>>();
      parser->header_limit(largest_head);
      parser->body_limit(UINT64_MAX);
      head_only = false;
      allow(request_seconds);
    }
    const size_t had_bytes = parser->get().body().size();
    boost::system::error_code error;
    while (!error && !unread.empty() && !parser->is_done()) {
      const bool had_head = parser->is_header_done();
      unread.erase(0, parser->put(boost::asio::buffer(unread), error));
      if (error || had_head || !parser->is_header_done()) continue;
      if (!admit()) return;
      if (unread.empty() && !parser->is_done() && boost::beast::iequals(parser->get()["Expect"], "100-continue"))
        return stream.write("HTTP/1.1 100 Continue\r\n\r\n", nullptr, held([this](const Result<void>&) { read(); }));
    }
    if (error == http::error::body_limit) return refuse_size();
    if (error == http::error::header_limit || (error && unread.size() > largest_head && parser->is_header_done()))
      return refuse(server.refusal(
          431, fmt::format("The request is too large: its address and headers may have {} bytes", largest_head)));
    if (error && error != http::error::need_more) return refuse(server.refusal(400, "Bad request"));
    // A body earns time as it comes.
    deadline = std::min(deadline + seconds_for(parser->get().body().size() - had_bytes),
                        os::Clock::real_uptime() + stall_seconds);
    if (!parser->is_done()) return read();
    if (unread.empty()) std::string().swap(unread);
    allow(answer_seconds);
    // It must outlast an answer that is given at once.
    const Request whole = request();
    const auto kept = std::move(parser);
    server.service.answer(whole, Reply(weak_from_this()));
  }

  std::string head_of(const Response& response, bool sized) const {
    return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n{}{}{}\r\n", response.status,
                       std::string_view(http::obsolete_reason(http::int_to_status(response.status))),
                       response.content_type, sized ? fmt::format("Content-Length: {}\r\n", response.body->size()) : "",
                       keep_alive ? "" : "Connection: close\r\n", response.headers);
  }

  void answer(Response response) {
    server.limit_pages(response.body);
    if (closed) return;
    end_request();
    allow(request_seconds + (known ? seconds_for(response.body->size()) : 0));
    page = response.body;
    std::string head = head_of(response, response.status != 304);
    stream.write(std::move(head), head_only ? nullptr : std::move(response.body), held([this](const Result<void>&) {
                   page.reset();
                   allow(keep_alive ? idle_seconds : linger_seconds);
                   if (keep_alive) return unread.empty() ? read() : parse();
                   // Closing with a body unread would reset the connection, and the client might lose the answer.
                   stream.finish_writing();
                   lingering = true;
                   read();
                 }));
  }

  void send_streamed() {
    writing = !unsent.empty();
    allow(writing ? stream_seconds : HUGE_VAL);
    if (writing)
      stream.write(std::exchange(unsent, {}), nullptr, held([this](const Result<void>&) { send_streamed(); }));
  }

  HttpServer::State& server;
  Stream stream;
  Connections::iterator place;
  std::unique_ptr<http::request_parser<http::string_body>> parser;
  std::string unread;
  std::string unsent;
  std::weak_ptr<const std::string> page;
  std::optional<unsigned> uid;
  size_t largest_body = 0;
  size_t reserved = 0;
  double answer_seconds = 0;
  double deadline = os::Clock::real_uptime() + request_seconds;
  bool known = false;
  bool keep_alive = false;
  bool head_only = false;
  bool lingering = false;
  bool writing = false;
  bool closed = false;
};

void Reply::operator()(Response response) const {
  if (const auto connection = connection_.lock(); connection && !connection->closed)
    connection->answer(std::move(response));
}

void Reply::begin_stream(Response response) const {
  const auto connection = connection_.lock();
  if (!connection || connection->closed) return;
  connection->keep_alive = false;
  if (connection->head_only) return connection->answer(std::move(response));
  connection->end_request();
  connection->lingering = true;
  connection->read();
  stream(connection->head_of(response, false) + *response.body);
}

bool Reply::stream(std::string_view bytes) const {
  const auto connection = connection_.lock();
  if (!connection || connection->head_only) return false;
  if (connection->unsent.size() > most_unsent_stream_bytes) connection->hang_up();
  if (connection->closed) return false;
  connection->unsent += bytes;
  if (!connection->writing) connection->send_streamed();
  return true;
}

void Reply::hang_up() const {
  if (const auto connection = connection_.lock()) connection->hang_up();
}

// Clients that do not read would each keep a page of their own alive.
void HttpServer::State::limit_pages(const std::shared_ptr<const std::string>& page) {
  if (page->size() <= largest_head) return;
  std::erase_if(pages, [&](const auto& old) { return old.expired() || old.lock() == page; });
  pages.emplace_back(page);
  if (pages.size() <= service.most_pages_in_flight) return;
  const auto oldest = pages.front().lock();
  pages.pop_front();
  for (const Connections* list : {&strangers, &known}) {
    for (auto next = list->begin(); next != list->end();) {
      if (const auto connection = *next++; connection->page.lock() == oldest) connection->hang_up();
    }
  }
}

void HttpServer::State::accept() {
  for (unsigned turn = 0; turn < accepts_in_a_turn; ++turn) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    os::Fd accepted(accept4(socket.get(), reinterpret_cast<sockaddr*>(&address), &size, SOCK_CLOEXEC));
    // Without descriptors, trying again at once would spin. expire() does it.
    if (!accepted && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) accepting.reset();
    if (!accepted) return;
    if (strangers.size() + known.size() >= service.most_connections + (service.admit ? spare_connections : 0))
      strangers.front()->hang_up();
    ucred peer{};
    size = sizeof peer;
    const bool local =
        address.ss_family == AF_UNIX && getsockopt(accepted.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    Connection& connection = *strangers.emplace_back(std::make_shared<Connection>(*this, std::move(accepted)));
    connection.place = std::prev(strangers.end());
    if (local) connection.uid = peer.uid;
    connection.read();
  }
}

HttpServer::HttpServer(Loop& loop, os::Fd socket, Service service)
    : state_(new State{loop, std::move(socket), std::move(service)}) {
  fcntl(state_->socket.get(), F_SETFL, O_NONBLOCK);
  expire();
}

HttpServer::HttpServer(Loop& loop, os::Fd socket, std::function<Response(const Request&)> answer)
    : HttpServer(loop, std::move(socket),
                 Service{.answer = [answer = std::move(answer)](const Request& request, const Reply& reply) {
                   reply(answer(request));
                 }}) {}

HttpServer::~HttpServer() = default;

void HttpServer::expire() {
  const double now = os::Clock::real_uptime();
  for (const Connections* list : {&state_->strangers, &state_->known}) {
    for (auto next = list->begin(); next != list->end();) {
      if (Connection& connection = **next++; now > connection.deadline) connection.hang_up();
    }
  }
  if (!state_->accepting)
    state_->accepting = state_->loop.when_readable(state_->socket.get(), [&state = *state_] { state.accept(); });
}

void HttpServer::set_tls(Tls tls) { state_->service.tls = std::move(tls); }

size_t HttpServer::connections() const { return state_->strangers.size() + state_->known.size(); }

}  // namespace gpuvigil::net
