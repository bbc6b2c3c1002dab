#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "model/error.hpp"
#include "net/loop.hpp"
#include "net/tls.hpp"
#include "os/files.hpp"

namespace gpuvigil::net {

// A connected socket, plain or under TLS, that holds no buffer while it is quiet. Asio's own TLS stream holds 68 KiB.
// One read and one write may be under way. No handler runs inside the call that was given it, or after close().
class Stream {
 public:
  // A client passes the `host` that the server's certificate must name.
  Stream(Loop& loop, os::Fd socket, const Tls& tls, const std::string& host = "");
  ~Stream();

  // The bytes last until the handler returns. None means that the peer has finished.
  void read(std::function<void(Result<std::string_view>)> done);

  // `body` may be null.
  void write(std::string head, std::shared_ptr<const std::string> body, std::function<void(Result<void>)> done);

  // Tells the peer that nothing more will come.
  void finish_writing();

  void close();

  struct State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace gpuvigil::net
