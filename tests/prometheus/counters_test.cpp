#include "prometheus/counters.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "model/text.hpp"
#include "prometheus/exposition.hpp"
#include "support/files.hpp"

namespace gpuvigil::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string parsed(std::string_view csv) {
  const auto counters = prometheus::parse_counters(csv, "f");
  if (!counters) return counters.error().message;
  std::vector<std::string> lines = counters->skipped;
  for (const prometheus::Counter& row : counters->rows) lines.push_back(row.name + "|" + row.type + "|" + row.help);
  return join(lines, "\n");
}

TEST(Counters, ReadsRowsAsEditorsAndSpreadsheetsSaveThem) {
  const std::string expected = "DCGM_FI_DEV_GPU_TEMP|gauge|Hot, \"very\"\nDCGM_FI_DEV_SERIAL|label|";
  for (const char* csv : {"# A, comment\n\nDCGM_FI_DEV_GPU_TEMP ,  gauge, \"Hot, \"\"very\"\"\"\n  # "
                          "Indented\nDCGM_FI_DEV_SERIAL, label,",
                          "\"# A, comment\",,,\r\n,,,\r\n\"DCGM_FI_DEV_GPU_TEMP\",\"gauge\",\"Hot, "
                          "\"\"very\"\"\",\r\nDCGM_FI_DEV_SERIAL,label,,\r\n",
                          "DCGM_FI_DEV_GPU_TEMP,\u00A0Gauge,\"Hot, \"\"very\"\"\"\rDCGM_FI_DEV_SERIAL,label,\r"})
    EXPECT_EQ(parsed(csv), expected) << csv;
}

TEST(Counters, AWrongRowNamesItsLineAndCause) {
  for (const auto& [row, message] : std::vector<std::pair<std::string, std::string>>{
           {"DCGM_FI_DEV_GPU_TMEP, gauge, x", "is no DCGM field that gpuvigil knows. Check its spelling"},
           {"DCGM_FI_DEV_ECC_DBE_VOL_TOTL, gauge, x", "Check its spelling"},
           {"field, type, help", "start it with #"},
           {"DCGM_FI_DEV_GPU_TEMP, gauge", "this one has 2"},
           {"DCGM_FI_DEV_GPU_TEMP, gauge, a, b", "in double quotes"},
           {"DCGM_FI_DEV_GPU_TEMP;gauge;x", "not by semicolons"},
           {"DCGM_FI_DEV_GPU_TEMP, gage, x", "the type \"gage\" is none of"},
           {"DCGM_FI_DEV_GPU_TEMP, gauge, \"x", "a quote is not closed"},
           {"DCGM_FI_DRIVER_VERSION, gauge, x", "its type must be label"},
           {"DCGM_EXP_P2P_STATUS, label, x", "cannot be a label"}}) {
    const std::string said = parsed("# Heading\r\n\r\n" + row);
    EXPECT_THAT(said, AllOf(StartsWith("f:3: "), HasSubstr(message)));
  }
  EXPECT_EQ(parsed("# Nothing\n"), "f: it lists no counter");
}

TEST(Counters, AFieldThatWeLackOrARepeatIsSaidAndLeftOut) {
  EXPECT_EQ(parsed("DCGM_FI_DEV_NVSWITCH_TEMPERATURE_CURRENT,gauge,a\nDCGM_FI_DEV_SM_CLOCK,gauge,b\nDCGM_FI_DEV_SM_"
                   "CLOCK,counter,c"),
            "f:1: DCGM_FI_DEV_NVSWITCH_TEMPERATURE_CURRENT is not supported, and is left out\n"
            "f:3: DCGM_FI_DEV_SM_CLOCK is listed twice, and its first row counts\nDCGM_FI_DEV_SM_CLOCK|gauge|b");
}

TEST(DcgmNames, ANameIsServedOnlyFromTheFieldThatItMeans) {
  const auto field_of = [](const char* name) { return prometheus::find_dcgm_name(name).value().field; };
  EXPECT_EQ(field_of("DCGM_FI_DEV_POWER_MGMT_LIMIT"), Field::power_requested_limit_watts);
  EXPECT_EQ(field_of("DCGM_FI_DEV_BOARD_POWER_RAW_WATTS"), Field::power_instant_watts);
  EXPECT_EQ(field_of("DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL"), Field::nvlink_crc_flit_errors);
  EXPECT_EQ(field_of("dcgm_gpu_utilization"), Field::utilization_percent);
  EXPECT_EQ(field_of("dcgm_fi_prof_sm_active"), Field::sm_activity_ratio);
  for (const char* name : {"DCGM_FI_DEV_ECC_DBE_VOL_DEV", "DCGM_FI_", "DCGM_FI_DEV_", "dcgm_"})
    EXPECT_FALSE(prometheus::find_dcgm_name(name)) << name;
}

TEST(DcgmNames, TheManualListsEveryNameThatIsServed) {
  const std::string manual = read_whole(source_path("docs/dcgm-exporter.md"));
  unsigned served = 0;
  for (const FieldInfo& row : all_fields()) {
    for (const std::string_view name : split(row.dcgm, '|')) {
      if (!prometheus::find_dcgm_name("DCGM_FI_" + std::string(name))) continue;
      ++served;
      EXPECT_TRUE(manual.contains("`" + std::string(name) + "`")) << name;
    }
  }
  EXPECT_GT(served, 0);
}

TEST(DcgmNames, EveryNameInTheManualIsServed) {
  const std::string manual = read_whole(source_path("docs/dcgm-exporter.md"));
  const size_t start = manual.find("| Kind | Names");
  const auto parts = split(std::string_view(manual).substr(start, manual.find("\n\n", start) - start), '`');
  ASSERT_GT(parts.size(), 100);
  for (size_t i = 1; i < parts.size(); i += 2)
    EXPECT_THAT(parsed(fmt::format("DCGM_FI_{}, label, Help\n", parts[i])),
                StartsWith(fmt::format("DCGM_FI_{}|", parts[i])));
}

TEST(Exposition, ALabelStaysText) {
  EXPECT_EQ(prometheus::label_pair("pod", "a\"} 1\nb\\\xFF\x1B"), ",pod=\"a\\\"} 1\\nb\\\\\uFFFD\uFFFD\"");
}

}  // namespace
}  // namespace gpuvigil::test
