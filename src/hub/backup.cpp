#include <fmt/core.h>

#include "hub/hub.hpp"
#include "model/text.hpp"
#include "store/schema.hpp"
#include "telemetry/archive.hpp"

namespace gpuvigil::hub {

namespace fs = std::filesystem;

Result<void> back_up(const fs::path& data_dir, const fs::path& target, bool with_history) {
  std::error_code error;
  if (!fs::exists(data_dir / store::database_name, error) && !error)
    return fail(fmt::format("{} holds no hub's database. Pass the hub's --data-dir", data_dir.string()));
  auto database = store::open(data_dir, store::Database::Mode::reading);
  if (!database) return std::unexpected(database.error());
  if (fs::exists(target, error) && !(fs::is_directory(target, error) && fs::is_empty(target, error)))
    return fail(fmt::format("{} exists already, and is left as it is. Name a new or empty folder", target.string()));
  if (fs::create_directories(target, error); error)
    return fail(fmt::format("{} cannot be made: {}", target.string(), lower(error.message())));
  // The database comes last, so a folder that has it is a whole backup.
  auto copied = with_history ? telemetry::back_up(data_dir, target) : Result<void>();
  if (copied) copied = database->copy_to(target / store::database_name);
  if (!copied) fs::remove_all(target / "history", error);
  return copied;
}

}  // namespace gpuvigil::hub
