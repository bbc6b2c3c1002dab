#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "model/error.hpp"
#include "net/loop.hpp"
#include "os/files.hpp"

// Plain HTTP/1.1. Only http_server.cpp and http_client.cpp include Beast.
namespace gpuvigil::net {

struct Request {
  std::string_view method;  // HEAD comes as GET.
  std::string_view path;    // Without the query.
  std::string_view body;
  std::optional<unsigned> uid;  // The peer's, on a Unix socket.
};

struct Response {
  unsigned status = 200;
  std::shared_ptr<const std::string> body;
  std::string_view content_type = "text/plain; charset=utf-8";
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

// Answers on the loop's thread. No client can hold it up or grow its memory: requests, connections and the time for
// each are limited, and the connection that has been quiet longest makes room for a new one.
class HttpServer {
 public:
  using Handler = std::function<Response(const Request&)>;

  // `socket` listens already.
  HttpServer(Loop& loop, os::Fd socket, Handler handler);
  ~HttpServer();

  // Drops the connections whose time is up. Call it every second or so.
  void expire();

  struct State;

 private:
  std::shared_ptr<State> state_;
};

struct Answer {
  unsigned status = 0;
  std::string body;
};

struct Url {
  std::string host;
  std::string port;
  std::string target;
};

// "http://" may be left out, and so may the path, which is then `usual_path`.
Result<Url> parse_url(std::string_view text, std::string_view usual_path);

// These block for at most `seconds` once the name is resolved, and take an answer of up to 16 MiB.
Result<Answer> http_get(const Url& url, double seconds);
Result<Answer> http_ask(os::Fd unix_socket, std::string_view method, std::string_view path, std::string body,
                        double seconds);

}  // namespace gpuvigil::net
