#include <gtest/gtest.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

TEST(ScriptCsv, ReadsTheUsualHeadingsAndUnits) {
  for (const char* text :
       {"time,gpu,util,power,temp,sm_clock\n0.0,3,97,149.254,61,1980\n",
        "ts;GPU ID;GPU Util (%);Power (W);Temp (C);SM Clock (MHz)\n1768607880;GPU 3;97;149,254;61;1.980\n",
        "Unnamed: 0,gpu_index,utilization_gpu_pct,power_draw_mW,temperature_gpu,clocks_current_sm_MHz\n"
        "0,3.0,97.0,149254,61.0,1980.000\n",
        "index,iso_time,gpu_id,gpu_utilization,power_usage,gpu_temp,sm_mhz\n0,2026-01-16T23:58:00,3,97,149254,61,"
        "1980\n",
        "timestamp,index,utilization.gpu,power.draw,temperature.gpu,clocks.sm\n"
        "2026-01-16T23:58:00,123456789+00:00,3,97,149.254,61,1980\n",
        "gpu,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_POWER_USAGE,DCGM_FI_DEV_GPU_TEMP,DCGM_FI_DEV_SM_CLOCK\n3,97,149.254,61,"
        "1980\n",
        "t,cpu,gpu3_util,gpu3_power_w,gpu3_temp,gpu3_sm_clock\n1,50,97,149.254,61,1980\n"}) {
    const Checked result = check(text);
    EXPECT_EQ(result.problem_list(), "") << text;
    ASSERT_EQ(result.node_list(), ": 1 GPU, ok") << text;
    EXPECT_EQ(result.gpu().id.index, 3) << text;
    EXPECT_EQ(result.gpu().value(utilization_percent), 97) << text;
    EXPECT_DOUBLE_EQ(result.gpu().value(power_watts).value_or(0), 149.254) << text;
    EXPECT_EQ(result.gpu().value(temperature_celsius), 61) << text;
    EXPECT_EQ(result.gpu().value(sm_clock_mhz), 1980) << text;
  }
}

TEST(ScriptCsv, LeavesOutWhatIsInDoubt) {
  const Checked result = check("gpu,util,mem_used,mem_total_gb,temp_f,max_temp,power_w\n0,97,70,80,140,99,NaN\n");
  EXPECT_EQ(result.everything(),
            "\ndriver \nGPU 0   0 instances, 0 links\n  power_watts not-reported\n  utilization_percent 97\n"
            "  memory_total_mib 81920");
  for (const char* other : {"time,temp,power_w\n1,99,5\n", "time,cpu,gpu,temp\n1,20,37,99\n", "gpu,price_usd\n3,5\n"})
    EXPECT_EQ(check(other).findings(), "no node") << other;
}

TEST(ScriptCsv, ARowOfTotalsIsNoGpu) {
  const Checked result = check("time,gpu,util,power_w\n0,0,97,600\n0,1,97,600\nTotal,,194,1200\n");
  EXPECT_EQ(result.node_list(), ": 2 GPUs, ok");
  EXPECT_EQ(result.problem_list(), "4: this row names no GPU, so it was not read");
}

}  // namespace
}  // namespace gpuvigil::test
