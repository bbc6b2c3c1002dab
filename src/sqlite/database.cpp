#include "sqlite/database.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include "os/files.hpp"

namespace gpuvigil::sqlite {
namespace {

namespace fs = std::filesystem;

constexpr int busy_milliseconds = 5000;
constexpr size_t most_statements = 256;

void require(bool fine, sqlite3* connection) {
  if (fine) return;
  const std::string message = sqlite3_errmsg(connection);
  const int code = sqlite3_errcode(connection);
  // Its index in shared memory is a file too, and SQLite calls a lack of room for that an I/O error.
  if (const int cause = sqlite3_system_errno(connection); code == SQLITE_IOERR && (cause == ENOSPC || cause == EDQUOT))
    throw Failure("the disk is full");
  throw Failure(code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? message + ". Restore it from a backup" : message);
}

int bind(sqlite3_stmt* statement, int place, const Value& value) {
  if (const auto* whole = std::get_if<int64_t>(&value.held)) return sqlite3_bind_int64(statement, place, *whole);
  if (const auto* real = std::get_if<double>(&value.held)) return sqlite3_bind_double(statement, place, *real);
  if (const auto* text = std::get_if<std::string>(&value.held))
    return sqlite3_bind_text64(statement, place, text->data(), text->size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  if (const auto* blob = std::get_if<Blob>(&value.held))
    return sqlite3_bind_blob64(statement, place, blob->bytes.empty() ? "" : blob->bytes.data(), blob->bytes.size(),
                               SQLITE_TRANSIENT);
  return sqlite3_bind_null(statement, place);
}

std::string uri_of(const fs::path& path) {
  std::string uri = "file:";
  for (const char c : fs::absolute(path).lexically_normal().string())
    uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02X}", c) : std::string(1, c);
  return uri;
}

}  // namespace

void Rows::Reset::operator()(sqlite3_stmt* statement) const {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

bool Rows::next() {
  const int status = sqlite3_step(statement_.get());
  require(status == SQLITE_ROW || status == SQLITE_DONE, sqlite3_db_handle(statement_.get()));
  return status == SQLITE_ROW;
}

bool Rows::is_null(int column) const { return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL; }
int64_t Rows::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }
double Rows::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::optional<double> Rows::maybe_real(int column) const {
  return is_null(column) ? std::nullopt : std::optional(real(column));
}

std::string_view Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Result<Database> Database::connect(const std::string& name, int flags) {
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &connection, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.connection_.reset(connection);
  if (const int cause = sqlite3_system_errno(connection); status != SQLITE_OK)
    return fail(cause != 0 ? std::generic_category().message(cause) : sqlite3_errstr(status));
  sqlite3_busy_timeout(connection, busy_milliseconds);
  return database;
}

Result<void> Database::vet(const fs::path& path, const Schema& schema) {
  if (access(path.c_str(), F_OK) != 0) return {};
  // Even a reader makes a log and its index, unless it is told that nobody writes.
  const auto has = [&](const char* suffix) { return access((path.string() + suffix).c_str(), F_OK) == 0; };
  const char* manner = !has("-wal") ? "?immutable=1" : has("-shm") ? "?readonly_shm=1" : "";
  auto database = connect(uri_of(path) + manner, SQLITE_OPEN_READONLY);
  if (!database) return fail(fmt::format("{} cannot be opened: {}", path.string(), database.error().message));
  const auto read = database->attempt([&] {
    const int64_t version = database->number("PRAGMA user_version");
    if (version > std::ssize(schema.migrations))
      throw Failure(fmt::format("it has version {}, and this gpuvigil reads up to {}. Use a newer gpuvigil", version,
                                schema.migrations.size()));
    if (version < 0 || (database->number("PRAGMA application_id") != schema.application_id &&
                        database->number("SELECT count(*) FROM sqlite_schema") > 0))
      throw Failure("it is some other program's database");
  });
  if (!read) return fail(fmt::format("{} is left as it is: {}", path.string(), read.error().message));
  return {};
}

Result<Database> Database::open(const fs::path& path, const Schema& schema, Mode mode) {
  if (auto vetted = vet(path, schema); !vetted) return std::unexpected(vetted.error());

  // With O_EXCL no descriptor of a file in use is closed here, which would drop this process's locks on it.
  if (mode != Mode::reading) os::Fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)).get();
  auto database = connect(uri_of(path), SQLITE_OPEN_READWRITE);
  const auto ready = database ? database->prepare(schema, mode) : std::unexpected(database.error());
  if (!ready) return fail(fmt::format("{} cannot be opened: {}", path.string(), ready.error().message));
  return database;
}

Result<void> Database::prepare(const Schema& schema, Mode mode) {
  if (mode == Mode::reading) return attempt([&] { script("PRAGMA temp_store = MEMORY; PRAGMA query_only = ON"); });
  bool current = false;
  auto set = attempt([&] {
    script(
        fmt::format("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = WAL; PRAGMA synchronous = {};"
                    "PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = {}",
                    mode == Mode::durable ? "FULL" : "NORMAL", 8U << 20U));
    current = number("PRAGMA user_version") == std::ssize(schema.migrations);
  });
  if (!set || current) return set;
  return transact([&] {
    for (auto version = static_cast<size_t>(number("PRAGMA user_version")); version < schema.migrations.size();
         ++version)
      script(fmt::format("{}; PRAGMA application_id = {}; PRAGMA user_version = {}", schema.migrations[version],
                         schema.application_id, version + 1));
  });
}

Rows Database::query(std::string_view sql, const std::vector<Value>& arguments) {
  auto known = statements_.find(sql);
  if (known == statements_.end()) {
    if (statements_.size() >= most_statements)
      std::erase_if(statements_, [](const auto& entry) { return sqlite3_stmt_busy(entry.second.get()) == 0; });
    sqlite3_stmt* statement = nullptr;
    require(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr) ==
                SQLITE_OK,
            connection_.get());
    known = statements_.emplace(sql, statement).first;
  }
  Rows rows(known->second.get());
  int place = 0;
  for (const Value& value : arguments)
    require(bind(known->second.get(), ++place, value) == SQLITE_OK, connection_.get());
  return rows;
}

int64_t Database::run(std::string_view sql, const std::vector<Value>& arguments) {
  for (Rows rows = query(sql, arguments); rows.next();) {
  }
  return sqlite3_changes64(connection_.get());
}

int64_t Database::last_id() const { return sqlite3_last_insert_rowid(connection_.get()); }

int64_t Database::number(std::string_view sql) {
  Rows rows = query(sql);
  return rows.next() ? rows.integer(0) : 0;
}

void Database::script(const std::string& sql) {
  require(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK, connection_.get());
}

Result<void> Database::attempt(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const Failure& failure) {
    return fail(failure.what());
  }
}

Result<void> Database::transact(const std::function<void()>& work) {
  auto done = attempt([&] {
    run("BEGIN IMMEDIATE");
    work();
    run("COMMIT");
  });
  if (sqlite3_get_autocommit(connection_.get()) == 0) (void)attempt([&] { run("ROLLBACK"); });
  return done;
}

Result<void> Database::copy_to(const fs::path& path) {
  const std::string draft = path.string() + ".part";
  unlink(draft.c_str());
  const os::Fd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const auto copy = [&]() -> Result<void> {
    const auto target = file ? connect(uri_of(draft), SQLITE_OPEN_READWRITE) : fail(os::last_error());
    if (!target) return std::unexpected(target.error());
    sqlite3_backup* backup = sqlite3_backup_init(target->connection_.get(), "main", connection_.get(), "main");
    const int status = backup != nullptr ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    if (status != SQLITE_DONE) return fail(sqlite3_errstr(status));
    return {};
  };
  Result<void> copied = copy();
  if (copied && (fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0)) copied = fail(os::last_error());
  if (copied) return {};
  unlink(draft.c_str());
  return fail(fmt::format("{} cannot be written: {}", path.string(), copied.error().message));
}

}  // namespace gpuvigil::sqlite
