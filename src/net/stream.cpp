#include "net/stream.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>

#include "model/text.hpp"

namespace gpuvigil::net {
namespace {

namespace asio = boost::asio;
using Descriptor = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

// What one try came to: bytes moved, a reason to wait, or an error.
struct Attempt {
  size_t bytes = 0;
  std::optional<Descriptor::wait_type> wait;
  std::string error;
};

Attempt plain_outcome(ssize_t size, Descriptor::wait_type wait) {
  if (size >= 0) return {static_cast<size_t>(size)};
  if (errno == EAGAIN || errno == EINTR) return {.wait = wait};
  return {.error = lower(os::last_error())};
}

std::string distrust(long verdict) {
  const std::string reason = X509_verify_cert_error_string(verdict);
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
    return "its certificate is for another name (" + reason + "). Use one of its names in the address";
  if (verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID)
    return "its certificate is out of date (" + reason + "). Renew it, or check this machine's clock";
  return "its certificate is not trusted: " + reason;
}

Attempt tls_outcome(SSL* tls, int size) {
  if (size > 0) return {static_cast<size_t>(size)};
  switch (SSL_get_error(tls, size)) {
    case SSL_ERROR_WANT_READ: return {.wait = Descriptor::wait_read};
    case SSL_ERROR_WANT_WRITE: return {.wait = Descriptor::wait_write};
    case SSL_ERROR_ZERO_RETURN: return {};
    case SSL_ERROR_SYSCALL: return {.error = "the connection was closed"};
    default: break;
  }
  const bool plain_peer = ERR_GET_REASON(ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER;
  const std::string reason = tls_error();
  if (const long verdict = SSL_get_verify_result(tls); verdict != X509_V_OK) return {.error = distrust(verdict)};
  return {.error = plain_peer ? "it does not speak TLS. Try http://" : "TLS failed: " + reason};
}

}  // namespace

struct Stream::State : std::enable_shared_from_this<State> {
  State(Loop& loop, int descriptor) : socket(loop.context().get_executor(), descriptor) {}

  // Runs `next` when the socket is ready, or with nothing to wait for, in the loop's next turn.
  template <typename Next>
  void later(std::optional<Descriptor::wait_type> wait, Next next) {
    auto guarded = [self = shared_from_this(), next = std::move(next)](auto... /*error*/) mutable {
      if (self->socket.is_open()) next(*self);
    };
    if (!socket.is_open()) return;
    if (wait) return socket.async_wait(*wait, std::move(guarded));
    asio::post(socket.get_executor(), std::move(guarded));
  }

  void read(std::optional<Descriptor::wait_type> wait, std::function<void(Result<std::string_view>)> done) {
    later(wait, [done = std::move(done)](State& self) mutable {
      std::array<char, 16384> buffer;
      if (self.tls) ERR_clear_error();
      Attempt got = self.tls ? tls_outcome(self.tls.get(), SSL_read(self.tls.get(), buffer.data(), buffer.size()))
                             : plain_outcome(recv(self.socket.native_handle(), buffer.data(), buffer.size(), 0),
                                             Descriptor::wait_read);
      if (got.wait) return self.read(got.wait, std::move(done));
      if (!got.error.empty()) return done(fail(std::move(got.error)));
      done(std::string_view(buffer.data(), got.bytes));
    });
  }

  Attempt send_some() {
    const std::string_view first = std::string_view(head).substr(std::min(sent, head.size()));
    const std::string_view second = body ? std::string_view(*body).substr(sent - std::min(sent, head.size())) : "";
    if (tls) {
      const std::string_view part = (first.empty() ? second : first).substr(0, 1U << 20U);
      ERR_clear_error();
      const Attempt put = tls_outcome(tls.get(), SSL_write(tls.get(), part.data(), static_cast<int>(part.size())));
      return put.bytes == 0 && !put.wait && put.error.empty() ? Attempt{.error = "the connection was closed"} : put;
    }
    std::array parts{iovec{const_cast<char*>(first.data()), first.size()},
                     iovec{const_cast<char*>(second.data()), second.size()}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    return plain_outcome(sendmsg(socket.native_handle(), &message, MSG_NOSIGNAL), Descriptor::wait_write);
  }

  void write(std::function<void(Result<void>)> done) {
    Attempt put;
    while (socket.is_open() && !put.wait && put.error.empty() && sent < head.size() + (body ? body->size() : 0))
      sent += (put = send_some()).bytes;
    if (put.wait)
      return later(put.wait, [done = std::move(done)](State& self) mutable { self.write(std::move(done)); });
    std::string().swap(head);
    body.reset();
    later(std::nullopt, [done = std::move(done), error = std::move(put.error)](State&) {
      done(error.empty() ? Result<void>() : fail(error));
    });
  }

  Descriptor socket;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls{nullptr, SSL_free};
  std::string head;
  std::shared_ptr<const std::string> body;
  size_t sent = 0;
};

Stream::Stream(Loop& loop, os::Fd socket, const Tls& tls, const std::string& host)
    : state_(std::make_shared<State>(loop, socket.release())) {
  const int descriptor = state_->socket.native_handle();
  const int on = 1;
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  state_->socket.native_non_blocking(true);
  if (!tls) return;
  state_->tls.reset(SSL_new(tls.get()));
  SSL* session = state_->tls.get();
  SSL_set_fd(session, descriptor);
  if (host.empty()) {
    SSL_set_accept_state(session);
    return;
  }
  SSL_set_connect_state(session);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1) return;
  SSL_set1_host(session, host.c_str());
  SSL_set_tlsext_host_name(session, host.c_str());
}

Stream::~Stream() { close(); }

void Stream::read(std::function<void(Result<std::string_view>)> done) {
  const bool buffered = state_->tls && SSL_has_pending(state_->tls.get()) == 1;
  state_->read(buffered ? std::nullopt : std::optional(Descriptor::wait_read), std::move(done));
}

void Stream::write(std::string head, std::shared_ptr<const std::string> body, std::function<void(Result<void>)> done) {
  // One record in place of two.
  if (state_->tls && body && body->size() < 16000) head += *std::exchange(body, nullptr);
  state_->head = std::move(head);
  state_->body = std::move(body);
  state_->sent = 0;
  state_->write(std::move(done));
}

void Stream::finish_writing() {
  if (!state_->socket.is_open()) return;
  if (state_->tls) SSL_shutdown(state_->tls.get());
  shutdown(state_->socket.native_handle(), SHUT_WR);
}

void Stream::close() {
  boost::system::error_code ignored;
  state_->socket.close(ignored);
  state_->body.reset();
}

}  // namespace gpuvigil::net
