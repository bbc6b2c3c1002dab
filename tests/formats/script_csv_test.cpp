#include <fmt/core.h>
#include <gtest/gtest.h>

#include "formats/sample_time.hpp"
#include "model/text.hpp"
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

// The first time, and the seconds from it to the second.
std::string two_times(std::string_view first, std::string_view second) {
  formats::TimeReader reader({.may_be_days = true});
  const auto from = reader.read(first);
  const auto to = reader.read(second);
  if (!from || !to) return "none";
  constexpr std::array kinds{"assumed", "elapsed", "time of day", "local", "utc"};
  return fmt::format("{} {} +{:.1f}", kinds.at(static_cast<size_t>(from->kind)),
                     utc_text(from->seconds).substr(from->kind >= TimeKind::local ? 0 : 11),
                     to->seconds - from->seconds);
}

TEST(SampleTimes, AreReadInEachFormAndAcrossMidnight) {
  EXPECT_EQ(two_times("2026/01/16 23:59:59.500", "2026/01/17 00:00:01.000"), "local 2026-01-16T23:59:59Z +1.5");
  EXPECT_EQ(two_times("20260116 23:59:59", "20260117 00:00:01"), "local 2026-01-16T23:59:59Z +2.0");
  EXPECT_EQ(two_times("16.01.2026 23:59", "17.01.2026 00:00"), "local 2026-01-16T23:59:00Z +60.0");
  EXPECT_EQ(two_times("46038,5", "46038,50001157"), "local 2026-01-16T12:00:00Z +1.0");
  EXPECT_EQ(two_times("2026-01-16T23:59:59+05:30", "2026-01-16T18:30:00Z"), "utc 2026-01-16T18:29:59Z +1.0");
  EXPECT_EQ(two_times("1768607880.25", "1768607881750"), "utc 2026-01-16T23:58:00Z +1.5");
  EXPECT_EQ(two_times("23:59:59", "00:00:01"), "time of day 23:59:59Z +2.0");
  EXPECT_EQ(two_times("1/2/2026 11:59:59 PM", "1/3/2026 12:00:01 AM"), "time of day 23:59:59Z +2.0");
  EXPECT_EQ(two_times("59:59.5", "00:00.5"), "elapsed 00:59:59Z +1.0");
  EXPECT_EQ(two_times("0", "45000.5"), "elapsed 00:00:00Z +45000.5");
  for (const char* bad : {"1.76861E+09", "", "soon", ":", "1:2:3:4", "-5"})
    EXPECT_EQ(two_times(bad, bad), "none") << bad;
}

TEST(SampleTimes, TheCommandGivesTheInterval) {
  for (const auto& [command, seconds] : {std::pair("nvidia-smi --query-gpu=index --format=csv -l 30", 30.0),
                                         {"nvidia-smi -lms 250 --query-gpu=index", 0.25},
                                         {"nvidia-smi --loop=2", 2},
                                         {"nvidia-smi -l --format=csv", 5},
                                         {"nvidia-smi dmon -s puc -d 10", 10},
                                         {"while true; do nvidia-smi --query-gpu=index; sleep 0.5; done", 0.5},
                                         {"nvidia-smi -q -d CLOCK", 0}})
    EXPECT_EQ(formats::loop_interval(command).value_or(0), seconds) << command;
}

TEST(Exporter, GroupsPodsByTheirLabelsOrElseTheirNames) {
  const std::string kubeflow = R"(a",training_kubeflow_org_job_name="llm",training_kubeflow_org_operator_name=")";
  for (const auto& [pod, group] : std::vector<std::pair<std::string, std::string>>{
           {R"(a",job_name="llm-w-0",jobset_sigs_k8s_io_jobset_name="llm)", "JobSet/llm"},
           {kubeflow + "pytorchjob-controller", "PyTorchJob/llm"},
           {kubeflow + "mpi-operator", "MPIJob/llm"},
           {R"(a",pod_label_batch_kubernetes_io_job_name="llm)", "Job/llm"},
           {"llm-master-0", "Pods/llm"},
           {"llm-worker-12", "Pods/llm"},
           {"llm-0-3-x7k2p", "Pods/llm"},
           {"serve-5d9c7b6f4d-x7k2p", ""},
           {"notebook-0", ""}}) {
    const Checked result = check(fmt::format("DCGM_FI_DEV_GPU_UTIL{{gpu=\"0\",namespace=\"ml\",pod=\"{}\"}} 9\n", pod));
    EXPECT_EQ(result.gpu().workloads.at(0).group, group) << pod;
  }
}

}  // namespace
}  // namespace gpuvigil::test
