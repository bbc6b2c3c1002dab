#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "sqlite/database.hpp"
#include "support/files.hpp"

namespace gpuvigil::test {
namespace {

using sqlite::Database;
using testing::HasSubstr;

class Migrations : public testing::Test {
 protected:
  Migrations() { open(1)->run("INSERT INTO things VALUES ('kept')"); }

  Result<Database> open(size_t version, int32_t application = 7) {
    return Database::open(path, {application, std::span(steps).first(version)}, Database::Mode::durable);
  }

  std::string only_row(size_t version, std::string_view columns) {
    Database database = open(version).value();
    auto rows = database.query("SELECT " + std::string(columns) + " FROM things");
    return rows.next() ? rows.text(0) : "";
  }

  std::array<std::string_view, 4> steps{"CREATE TABLE things (name TEXT)", "ALTER TABLE things ADD size DEFAULT 1",
                                        "UPDATE things SET size = size * 2", "DROP TABLE absent"};
  Scratch scratch;
  std::string path = scratch.path("odd name?#%41.db");
};

TEST_F(Migrations, EachRunsOnceInOrderAndKeepsTheRows) {
  EXPECT_EQ(only_row(3, "name || size"), "kept2");
  EXPECT_EQ(only_row(3, "name || size"), "kept2");
}

TEST_F(Migrations, OneThatFailsUndoesThoseBeforeIt) {
  EXPECT_THAT(open(4).error().message, HasSubstr("no such table: absent"));
  EXPECT_EQ(only_row(1, "*"), "kept");
}

TEST_F(Migrations, ANewerOrForeignDatabaseIsRefusedUntouched) {
  ASSERT_TRUE(open(3));
  const std::string before = read_whole(path);
  EXPECT_THAT(open(2).error().message, HasSubstr("it has version 3, and this gpuvigil reads up to 2"));
  EXPECT_THAT(open(3, 8).error().message, HasSubstr("some other program's database"));
  EXPECT_EQ(read_whole(path), before);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(scratch.path())), 1);
}

}  // namespace
}  // namespace gpuvigil::test
