// The web page's files. They hold nothing of the fleet, so they need no token.
#include <fmt/core.h>

#include "hub/routes.hpp"
#include "os/text_stream.hpp"

namespace gpuvigil::hub {

// cmake/embed_web.cmake defines them.
namespace web {
extern const std::string_view index_html, app_js, app_css, icon_svg;
}

namespace {

// A file keeps its address through upgrades, so a browser asks each time whether its copy is current.
constexpr std::string_view guards =
    "Cache-Control: no-cache\r\nVary: Accept-Encoding\r\nX-Content-Type-Options: nosniff\r\n"
    "Referrer-Policy: same-origin\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'\r\n";

bool takes_gzip(std::string_view accepted) {
  return std::ranges::any_of(split(accepted, ','), [](std::string_view coding) {
    const auto parts = split(coding, ';');
    const bool refused = parts.size() > 1 && parts[1].size() > 2 && to_double(parts[1].substr(2)) == 0.0;
    return equal_ignoring_case(parts[0], "gzip") && !refused;
  });
}

class File {
 public:
  File(std::string_view bytes, std::string_view type)
      : type_(type),
        tag_(auth::hash_of(bytes).substr(0, 16)),
        plain_(std::make_shared<const std::string>(bytes)),
        packed_(std::make_shared<const std::string>(os::gzip(bytes))) {}

  net::Response answer(const net::Request& request) const {
    const bool packed = takes_gzip(request.header("Accept-Encoding"));
    const std::string tag = fmt::format("\"{}{}\"", tag_, packed ? "-gzip" : "");
    const std::string headers = fmt::format("{}ETag: {}\r\n", guards, tag);
    if (request.header("If-None-Match").contains(tag))
      return {304, std::make_shared<const std::string>(), type_, headers};
    return {200, packed ? packed_ : plain_, type_, headers + (packed ? "Content-Encoding: gzip\r\n" : "")};
  }

 private:
  std::string_view type_;
  std::string tag_;
  std::shared_ptr<const std::string> plain_;
  std::shared_ptr<const std::string> packed_;
};

}  // namespace

void routes::page(const Call& call, const Desk& desk) {
  static const File index(web::index_html, "text/html; charset=utf-8");
  call.reply(index.answer(desk.request));
}

void routes::asset(const Call& call, const Desk& desk) {
  static const std::map<std::string, File> files{{"app.js", {web::app_js, "text/javascript; charset=utf-8"}},
                                                 {"app.css", {web::app_css, "text/css; charset=utf-8"}},
                                                 {"icon.svg", {web::icon_svg, "image/svg+xml"}}};
  const auto found = files.find(call.arguments.front());
  if (found == files.end()) throw Refusal{404, "the page has no such file"};
  call.reply(found->second.answer(desk.request));
}

}  // namespace gpuvigil::hub
