#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <fmt/core.h>

#include <list>

#include "model/text.hpp"
#include "net/http.hpp"
#include "os/clock.hpp"

namespace gpuvigil::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Protocol = asio::generic::stream_protocol;
using Socket = asio::basic_stream_socket<Protocol, asio::io_context::executor_type>;

constexpr size_t most_connections = 256;
constexpr size_t largest_head = 8192;
constexpr size_t largest_body = 4096;
constexpr size_t most_pages_in_flight = 8;
constexpr double request_seconds = 10;
constexpr double idle_seconds = 150;

struct Connection {
  explicit Connection(Socket accepted) : socket(std::move(accepted)) {}

  Socket socket;
  boost::beast::flat_buffer buffer{largest_head + largest_body};
  std::optional<http::request_parser<http::string_body>> parser;
  http::response<http::span_body<const char>> response;
  std::shared_ptr<const std::string> body;
  std::optional<unsigned> uid;
  double since = os::Clock::real_uptime();
  bool idle = false;  // Between requests.
};

using ConnectionPtr = std::shared_ptr<Connection>;

void hang_up(Connection& connection) {
  error_code ignored;
  connection.socket.close(ignored);
}

}  // namespace

struct HttpServer::State : std::enable_shared_from_this<State> {
  State(Loop& loop, Handler answer) : acceptor(loop.context().get_executor()), handler(std::move(answer)) {}

  void accept() {
    accepting = true;
    acceptor.async_accept([self = shared_from_this()](error_code error, Socket socket) {
      self->accepting = false;
      // Without descriptors, trying again at once would spin. expire() does it.
      if (error) return;
      self->admit(std::move(socket));
      self->accept();
    });
  }

  void admit(Socket socket) {
    std::erase_if(connections, [](const ConnectionPtr& connection) { return !connection->socket.is_open(); });
    if (connections.size() >= most_connections)
      hang_up(**std::ranges::min_element(connections, {}, &Connection::since));
    const ConnectionPtr connection = connections.emplace_back(std::make_shared<Connection>(std::move(socket)));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (local && getsockopt(connection->socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0)
      connection->uid = peer.uid;
    error_code ignored;
    connection->socket.set_option(asio::ip::tcp::no_delay(true), ignored);
    read(connection);
  }

  void read(const ConnectionPtr& connection) {
    auto& parser = connection->parser.emplace();
    parser.header_limit(largest_head);
    parser.body_limit(largest_body);
    http::async_read(
        connection->socket, connection->buffer, parser,
        [self = shared_from_this(), connection](error_code error, size_t) {
          if (!error && self->handler) return self->answer(connection);
          if (error == http::error::end_of_stream ||
              error.category() != make_error_code(http::error::bad_target).category())
            return hang_up(*connection);
          const unsigned status = error == http::error::body_limit     ? 413
                                  : error == http::error::header_limit ? 431
                                                                       : 400;
          self->write(connection, text_response(status, status == 400 ? "Bad request\n" : "The request is too large\n"),
                      false, false);
        });
  }

  void answer(const ConnectionPtr& connection) {
    const auto& request = connection->parser->get();
    const bool head = request.method() == http::verb::head;
    const std::string_view target = request.target();
    write(connection,
          handler({head ? "GET" : std::string_view(request.method_string()), target.substr(0, target.find('?')),
                   request.body(), connection->uid}),
          request.keep_alive() && request.version() == 11, head);
  }

  // Clients that do not read would each keep a page of their own alive.
  void limit_pages(const std::shared_ptr<const std::string>& page) {
    if (page->size() <= largest_head || (!pages.empty() && pages.back().lock() == page)) return;
    std::erase_if(pages, [](const auto& old) { return old.expired(); });
    pages.emplace_back(page);
    if (pages.size() <= most_pages_in_flight) return;
    const auto oldest = pages.front().lock();
    pages.pop_front();
    for (const ConnectionPtr& connection : connections) {
      if (connection->body == oldest) hang_up(*connection);
    }
  }

  void write(const ConnectionPtr& connection, Response response, bool keep_alive, bool head) {
    limit_pages(response.body);
    connection->since = os::Clock::real_uptime();
    connection->idle = false;
    connection->body = std::move(response.body);
    auto& message = connection->response;
    message.result(response.status);
    message.set(http::field::content_type, response.content_type);
    message.content_length(connection->body->size());
    message.keep_alive(keep_alive);
    message.body() = {connection->body->data(), head ? 0 : connection->body->size()};
    http::async_write(connection->socket, message,
                      [self = shared_from_this(), connection, keep_alive](error_code error, size_t) {
                        connection->body.reset();
                        connection->idle = true;
                        if (error || !keep_alive) return hang_up(*connection);
                        self->read(connection);
                      });
  }

  asio::basic_socket_acceptor<Protocol, asio::io_context::executor_type> acceptor;
  Handler handler;
  std::list<ConnectionPtr> connections;
  std::list<std::weak_ptr<const std::string>> pages;  // Oldest first.
  bool local = false;
  bool accepting = false;
};

HttpServer::HttpServer(Loop& loop, os::Fd socket, Handler handler)
    : state_(std::make_shared<State>(loop, std::move(handler))) {
  int family = 0;
  socklen_t size = sizeof family;
  getsockopt(socket.get(), SOL_SOCKET, SO_DOMAIN, &family, &size);
  state_->local = family == AF_UNIX;
  state_->acceptor.assign(Protocol(family, 0), socket.release());
  state_->accept();
}

HttpServer::~HttpServer() {
  error_code ignored;
  state_->handler = nullptr;
  state_->acceptor.close(ignored);
  for (const ConnectionPtr& connection : state_->connections) hang_up(*connection);
}

void HttpServer::expire() {
  const double now = os::Clock::real_uptime();
  std::erase_if(state_->connections, [&](const ConnectionPtr& connection) {
    if (now - connection->since > (connection->idle ? idle_seconds : request_seconds)) hang_up(*connection);
    return !connection->socket.is_open();
  });
  if (!state_->accepting) state_->accept();
}

Result<Listener> listen_tcp(const std::string& address) {
  using asio::ip::tcp;
  const size_t colon = address.rfind(':');
  const auto port = colon == std::string::npos ? std::nullopt : to_integer<uint16_t>(address.substr(colon + 1));
  if (!port) return fail("write the address as :9400 or HOST:9400");
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  asio::io_context context;
  tcp::acceptor acceptor(context);
  error_code error;
  tcp::endpoint endpoint(tcp::v6(), *port);
  if (!host.empty()) {
    const auto found = tcp::resolver(context).resolve(host, std::to_string(*port), tcp::resolver::passive, error);
    if (error) return fail(error.message());
    const auto v4 = std::ranges::find_if(found, [](const auto& entry) { return entry.endpoint().address().is_v4(); });
    endpoint = (v4 != found.end() ? v4 : found.begin())->endpoint();
  }
  acceptor.open(endpoint.protocol(), error);
  // The kernel may lack IPv6.
  if (error && host.empty()) acceptor.open((endpoint = {tcp::v4(), *port}).protocol(), error);
  if (!error && endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false), error);
  if (!error) acceptor.set_option(tcp::acceptor::reuse_address(true), error);
  if (!error) acceptor.bind(endpoint, error);
  if (!error) acceptor.listen(tcp::acceptor::max_listen_connections, error);
  if (error) return fail(error.message());
  std::string actual = fmt::format("{}:{}", address.substr(0, colon), acceptor.local_endpoint().port());
  return Listener{os::Fd(acceptor.release()), std::move(actual)};
}

}  // namespace gpuvigil::net
