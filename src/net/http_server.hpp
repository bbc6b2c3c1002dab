#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "model/error.hpp"
#include "net/loop.hpp"
#include "net/tls.hpp"
#include "os/files.hpp"

namespace gpuvigil::net {

// The views last until the handler returns.
struct Request {
  std::string_view method;  // HEAD comes as GET.
  std::string_view target;
  std::string_view path;  // The target without its query.
  std::string_view authorization;
  std::string_view body;
  std::optional<unsigned> uid;                                    // The peer's, on a Unix socket.
  std::function<std::string_view(std::string_view name)> header;  // Empty if it has none of that name.
};

struct Response {
  unsigned status = 200;
  std::shared_ptr<const std::string> body;
  std::string_view content_type = "text/plain; charset=utf-8";
  std::string headers;  // More lines, each with its CRLF.
};

inline Response text_response(unsigned status, std::string text) {
  return {status, std::make_shared<const std::string>(std::move(text))};
}

struct Listener {
  os::Fd socket;
  std::string address;  // With the port that it really has.
};

// ":9400" is every interface. Otherwise "host:port" or "[v6]:port". Port 0 is any free one.
Result<Listener> listen_tcp(const std::string& address);

struct Connection;

// The way back to a client, now or later. It does nothing once the client has gone.
class Reply {
 public:
  explicit Reply(std::weak_ptr<Connection> connection) : connection_(std::move(connection)) {}

  // Once.
  void operator()(Response response) const;

  // In its place: an answer with no end, which starts with the response's body.
  void begin_stream(Response response) const;

  // False if the client has gone, or is dropped now for being 4 MiB behind.
  bool stream(std::string_view bytes) const;

  void hang_up() const;

 private:
  std::weak_ptr<Connection> connection_;
};

// HTTP/1.1 on the loop's thread. No client can hold it up or grow its memory: requests, connections and the time for
// each are limited, and the stranger who has been quiet longest makes room for a new connection.
class HttpServer {
 public:
  // What a request's head entitles it to.
  struct Admission {
    size_t largest_body = 4096;
    bool known = false;  // It is no stranger, so its connection is never dropped for another.
    std::optional<Response> refusal;
    double answer_seconds = 60;  // How long the service may take.
  };

  struct Service {
    std::function<void(const Request&, Reply)> answer;
    std::function<Admission(const Request&)> admit;                    // Optional.
    std::function<Response(unsigned status, std::string why)> refuse;  // Optional: how the server's own refusals look.
    size_t most_connections = 256;
    size_t most_pages_in_flight = 8;  // Large answers that their clients have yet to read.
    Tls tls;
  };

  // `socket` listens already.
  HttpServer(Loop& loop, os::Fd socket, Service service);
  HttpServer(Loop& loop, os::Fd socket, std::function<Response(const Request&)> answer);
  ~HttpServer();

  // Drops the connections whose time is up. Call it every second or so.
  void expire();

  // For new connections.
  void set_tls(Tls tls);

  size_t connections() const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace gpuvigil::net
