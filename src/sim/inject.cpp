#include <fmt/core.h>
#include <unistd.h>

#include "model/text.hpp"
#include "net/unix_socket.hpp"
#include "sim/sim.hpp"

namespace gpuvigil::sim {

Result<std::string> inject(const std::filesystem::path& data_dir, const std::string& fault) {
  constexpr double seconds = 30;
  if (const auto parsed = parse_injection(fault); !parsed) return std::unexpected(parsed.error());
  std::vector<std::string> done;
  std::string why_not = fmt::format("no simulator runs with {}. Start one, or pass its --data-dir", data_dir.string());
  for (const auto& path : os::list_folder(data_dir).value_or(std::vector<std::filesystem::path>())) {
    if (!path.filename().string().starts_with("sim-") || path.extension() != ".sock") continue;
    auto socket = net::connect_unix(path, seconds);
    // Its simulator was killed.
    if (!socket && errno == ECONNREFUSED) unlink(path.c_str());
    if (!socket) continue;
    const auto answer = net::http_ask(std::move(*socket), "POST", "/inject", fault, seconds);
    if (answer && answer->status == 200) {
      done.push_back(answer->body);
    } else {
      why_not = answer ? answer->body : "the simulator does not answer: " + answer.error().message;
    }
  }
  if (done.empty()) return fail(why_not);
  return join(done, " ");
}

}  // namespace gpuvigil::sim
