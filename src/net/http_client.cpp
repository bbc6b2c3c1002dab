#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <fmt/core.h>

#include "model/text.hpp"
#include "net/http.hpp"

namespace gpuvigil::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Protocol = asio::generic::stream_protocol;

// One request and its answer, within a deadline.
class Exchange {
 public:
  explicit Exchange(double seconds)
      : deadline_(std::chrono::steady_clock::now() + std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000))) {}

  asio::io_context context{1};
  asio::basic_stream_socket<Protocol, asio::io_context::executor_type> socket{context.get_executor()};

  // `begin` starts one operation with the handler that it is given.
  template <typename Begin>
  error_code await(Begin begin) {
    const auto result = std::make_shared<error_code>(asio::error::timed_out);
    begin([result](error_code error, auto... /*size*/) { *result = error; });
    context.restart();
    context.run_until(deadline_);
    return *result;
  }

  Result<Answer> ask(std::string_view method, std::string_view host, std::string_view target, std::string body) {
    request_ = {http::string_to_verb(method), target, 11, std::move(body)};
    request_.set(http::field::host, host);
    request_.set(http::field::user_agent, "gpuvigil");
    request_.keep_alive(false);
    request_.prepare_payload();
    parser_.body_limit(size_t{16} << 20U);
    error_code error = await([&](auto done) { http::async_write(socket, request_, done); });
    if (!error) error = await([&](auto done) { http::async_read(socket, buffer_, parser_, done); });
    if (error == http::error::body_limit) return fail("its answer is larger than 16 MiB");
    if (error) return fail(lower(error.message()));
    return Answer{parser_.get().result_int(), std::move(parser_.get().body())};
  }

 private:
  std::chrono::steady_clock::time_point deadline_;
  http::request<http::string_body> request_;
  boost::beast::flat_buffer buffer_;
  http::response_parser<http::string_body> parser_;
};

}  // namespace

Result<Url> parse_url(std::string_view text, std::string_view usual_path) {
  text = trim(text);
  if (equal_ignoring_case(text.substr(0, 7), "http://")) text.remove_prefix(7);
  if (text.contains("://")) return fail("only http:// is supported");
  const size_t slash = std::min(text.find('/'), text.size());
  std::string_view host = text.substr(0, slash);
  Url url{.port = "80", .target = std::string(text.size() - slash > 1 ? text.substr(slash) : usual_path)};
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    url.port = host.substr(colon + 1);
    host = colon == 0 ? "localhost" : host.substr(0, colon);
  }
  url.host = host;
  const bool plain = std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7F'; });
  if (host.empty() || host.contains('@') || !plain || !to_integer<uint16_t>(url.port))
    return fail("write it as http://HOST:PORT/PATH, with no user name");
  return url;
}

Result<Answer> http_get(const Url& url, double seconds) {
  Exchange exchange(seconds);
  error_code error;
  const std::string host = url.host.starts_with('[') ? url.host.substr(1, url.host.size() - 2) : url.host;
  for (const auto& entry : asio::ip::tcp::resolver(exchange.context)
                               .resolve(host, url.port, asio::ip::tcp::resolver::numeric_service, error)) {
    exchange.socket.close(error);
    error = exchange.await([&](auto done) { exchange.socket.async_connect(entry.endpoint(), done); });
    if (!error) return exchange.ask("GET", fmt::format("{}:{}", url.host, url.port), url.target, "");
  }
  return fail(lower(error.message()));
}

Result<Answer> http_ask(os::Fd unix_socket, std::string_view method, std::string_view path, std::string body,
                        double seconds) {
  Exchange exchange(seconds);
  exchange.socket.assign(Protocol(AF_UNIX, 0), unix_socket.release());
  return exchange.ask(method, "localhost", path, std::move(body));
}

}  // namespace gpuvigil::net
