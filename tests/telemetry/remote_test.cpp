#include <fcntl.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <snappy.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bit>
#include <deque>

#include "net/http_server.hpp"
#include "telemetry/remote_write.pb.h"
#include "telemetry/rig.hpp"
#include "telemetry/sender.hpp"

namespace gpuvigil::telemetry {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string no_series = R"({"status":"success","data":{"resultType":"matrix","result":[]}})";

// An engine on loopback that keeps what it takes, and gives the answers that a test scripts.
class Remote : public Rig {
 protected:
  Remote() {
    auto listener = net::listen_tcp("127.0.0.1:0").value();
    settings.remote_write = net::parse_url(listener.address + "/tenant-secret/api/v1/write", "").value();
    start_engine(std::move(listener.socket));
  }

  void start_engine(os::Fd socket) {
    server.emplace(
        loop, std::move(socket),
        net::HttpServer::Service{
            .answer = [this](const net::Request& request, const net::Reply& reply) { reply(serve(request)); },
            .admit = [](const net::Request&) { return net::HttpServer::Admission{1U << 20U, true}; }});
  }

  net::Response serve(const net::Request& request) {
    if (!request.path.ends_with("/write")) {
      questions.emplace_back(request.path);
      return query_answer;
    }
    bodies.emplace_back(request.body);
    if (refusals.empty()) return keep(request.body);
    net::Response refusal = refusals.front();
    refusals.pop_front();
    return refusal;
  }

  net::Response keep(std::string_view body) {
    std::string plain;
    pb::WriteRequest request;
    EXPECT_TRUE(snappy::Uncompress(body.data(), body.size(), &plain) && request.ParseFromString(plain));
    for (const auto& series : request.series()) {
      std::string name;
      for (const auto& label : series.labels()) name += (name.empty() ? "" : " ") + label.name() + '=' + label.value();
      EXPECT_TRUE(std::ranges::is_sorted(series.labels(), {}, [](const auto& label) { return label.name(); })) << name;
      for (const auto& sample : series.samples()) {
        EXPECT_TRUE(kept[name].empty() || kept[name].rbegin()->first < sample.milliseconds()) << name;
        kept[name][sample.milliseconds()] = sample.value();
      }
    }
    return net::text_response(200, "");
  }

  void wait_for(const std::function<bool()>& condition) {
    const auto poll = loop.every(0.005, [&] {
      if (condition()) loop.stop();
    });
    loop.run();
  }

  void wait_for_sent(uint64_t values) {
    wait_for([&] { return archive->figures().remote_values_sent >= values; });
  }

  std::optional<net::HttpServer> server;
  std::deque<net::Response> refusals;
  std::vector<std::string> bodies;
  std::map<std::string, std::map<int64_t, double>> kept;
  std::vector<std::string> questions;
  net::Response query_answer = net::text_response(200, no_series);
};

TEST_F(Remote, SendsEverySampleInOrderAndKeepsNothingHere) {
  open(30);
  run(1200);
  flush();
  EXPECT_EQ(archive->figures().remote_values_sent, 30 * 120 * 34);
  const auto& series =
      kept["__name__=gpuvigil_gpu_sm_activity_ratio cluster=lab gpu=3 node=node-a stat=max uuid=GPU-3"];
  ASSERT_EQ(series.size(), 120);
  for (const auto& [time, summary] : added[3]) EXPECT_EQ(series.at(time * 1000), summary.spreads[7]->maximum / 1000.0);
  EXPECT_FALSE(std::filesystem::exists(data_dir));
}

TEST_F(Remote, MarksTheSeriesOfADroppedTrackStale) {
  open(0);
  auto track = archive->track({.uuid = "GPU-9", .node = "n", .simulated = true});
  archive->add(*track, t0, {.reasons = 0x44});
  archive->add(*track, t0 + 10, {.reasons = 0x04});
  track.reset();
  flush();
  EXPECT_EQ(kept.size(), 3);
  const auto& bit = kept["__name__=gpuvigil_gpu_clock_event_reason bit=64 node=n simulated=true uuid=GPU-9"];
  ASSERT_EQ(bit.size(), 3);
  EXPECT_EQ(bit.at(t0 * 1000), 1);
  EXPECT_EQ(bit.at((t0 + 10) * 1000), 0);
  EXPECT_EQ(std::bit_cast<uint64_t>(bit.rbegin()->second), 0x7ff0000000000002);
}

TEST_F(Remote, SendsTheHeadersThatTheProtocolRequires) {
  const auto listener = net::listen_tcp("127.0.0.1:0").value();
  settings.remote_write = net::parse_url(listener.address, "/api/v1/write").value();
  settings.headers = {{"X-Scope-OrgID", "gpus"}};
  open();
  add(0, t0);
  archive->flush([] {});
  fcntl(listener.socket.get(), F_SETFL, O_NONBLOCK);
  os::Fd peer;
  std::string head;
  wait_for([&] {
    if (!peer) peer = os::Fd(accept4(listener.socket.get(), nullptr, nullptr, SOCK_NONBLOCK));
    for (char c = 0; peer && read(peer.get(), &c, 1) == 1;) head += c;
    return head.contains("\r\n\r\n");
  });
  for (const char* line : {"POST /api/v1/write HTTP/1.1", "\nContent-Encoding: snappy\r", "\nUser-Agent: gpuvigil/",
                           "\nContent-Type: application/x-protobuf\r", "\nX-Prometheus-Remote-Write-Version: 0.1.0\r",
                           "\nX-Scope-OrgID: gpus\r"})
    EXPECT_THAT(head, HasSubstr(line));
}

TEST_F(Remote, RetriesServerErrorsAndOverloadBeforeAnythingLater) {
  refusals = {net::text_response(503, "starting"), net::text_response(429, "slow down")};
  open();
  add(0, t0);
  flush();
  EXPECT_THAT(archive->figures().problem, HasSubstr("answered 503: starting"));
  add(0, t0 + 10);
  flush();
  wait_for_sent(34);
  flush();
  ASSERT_EQ(bodies.size(), 4);
  EXPECT_TRUE(bodies[1] == bodies[0] && bodies[2] == bodies[0]);
  const Figures figures = archive->figures();
  EXPECT_EQ(figures.remote_retries, 2);
  EXPECT_EQ(figures.remote_values_sent, 68);
  EXPECT_EQ(figures.problem, "");
}

TEST_F(Remote, GivesUpARequestAfterTenMinutesOf500ButNeverOneOf503) {
  for (const unsigned status : {503, 500}) {
    refusals = {2, net::text_response(status, "too old sample")};
    open();
    add(0, t0 + raw_step * status);
    flush();
    for (int second = 0; second < 600; ++second) archive->tend(t0);
    EXPECT_EQ(archive->figures().retrying_seconds, 600);
    wait_for([&] { return !archive->figures().retrying_seconds; });
    EXPECT_EQ(archive->figures().remote_values_dropped, status == 500 ? 34 : 0);
  }
}

TEST_F(Remote, RetryAfterHoldsBackTheOrdinaryRetry) {
  refusals = {net::text_response(429, "")};
  refusals[0].headers = "Retry-After: 200\r\n";
  open();
  add(0, t0);
  flush();
  // The loop's timers run in order, and an ordinary retry's is earlier than this one.
  const auto later = loop.after(0.4, [&] { loop.stop(); });
  loop.run();
  EXPECT_EQ(bodies.size(), 1);
  EXPECT_EQ(archive->figures().remote_retries, 0);
  EXPECT_EQ(archive->figures().remote_values_dropped, 0);
}

TEST(RetryWait, IsAsLongAsIsAskedUpToFiveMinutesAndNoShorterThanTheBackoff) {
  const auto asked = [](std::optional<double> seconds) {
    return retry_wait(net::Answer{.status = 429, .retry_after = seconds}, 4);
  };
  EXPECT_EQ(asked(200), 200);
  EXPECT_EQ(asked(301), 300);
  EXPECT_EQ(asked(1), 4);
  EXPECT_EQ(asked(std::nullopt), 4);
  EXPECT_EQ(retry_wait(fail("no connection"), 4), 4);
}

TEST_F(Remote, RetriesUntilTheEngineIsThere) {
  // A socket that is bound refuses connections until it listens, and no other test can take its port.
  os::Fd bound(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  ASSERT_EQ(bind(bound.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(getsockname(bound.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
  settings.remote_write->port = std::to_string(ntohs(address.sin_port));
  open();
  add(0, t0);
  flush();
  EXPECT_THAT(archive->figures().problem, HasSubstr("cannot be reached"));
  wait_for([&] { return archive->figures().remote_retries > 0; });
  ASSERT_EQ(listen(bound.get(), 1), 0);
  start_engine(std::move(bound));
  wait_for_sent(34);
  EXPECT_EQ(bodies.size(), 1);
  EXPECT_EQ(archive->figures().problem, "");
  EXPECT_EQ(archive->figures().remote_values_dropped, 0);
}

TEST_F(Remote, DropsWhatIsRefusedAndTellsNoSecret) {
  settings.headers = {{"Authorization", "Bearer hunter22"}};
  refusals = {net::text_response(401, "hunter22 may not use /tenant-secret/api/v1/write \x1b[2J")};
  open();
  add(0, t0);
  flush();
  EXPECT_THAT(archive->figures().problem, AllOf(HasSubstr("401: ... may not use ..."), HasSubstr("history.headers"),
                                                Not(HasSubstr("secret")), Not(HasSubstr("\x1b"))));
  add(0, t0 + 10);
  flush();
  const Figures figures = archive->figures();
  EXPECT_EQ(figures.remote_retries, 0);
  EXPECT_EQ(figures.remote_values_dropped, 34);
  EXPECT_EQ(figures.remote_values_sent, 34);
}

TEST_F(Remote, AFullQueueLosesItsOldest) {
  net::Worker worker(loop);
  Sender sender(loop, worker, {*settings.remote_write}, 4096);
  Intake intake(minute, [&](Parcel parcel) { sender.push(std::move(parcel)); });
  const auto lane = intake.join(1, std::make_shared<Subject>("GPU-0"));
  for (int64_t time = t0; time < t0 + 100 * minute; time += minute) intake.add(lane, time, {.reasons = 0});
  intake.drain(Intake::first_key);
  sender.flush([&] { loop.stop(); });
  loop.run();
  Figures figures;
  sender.count(figures);
  EXPECT_GT(figures.remote_values_dropped, 50);
  EXPECT_EQ(figures.remote_values_dropped + figures.remote_values_sent, 100);
  EXPECT_EQ(kept.begin()->second.rbegin()->first, (t0 + 99 * minute) * 1000);
}

TEST_F(Remote, JoinsTheEnginesAnswerWithWhatItLacks) {
  const auto series = [](const std::string& stat, const std::string& value) {
    return R"({"metric":{"__name__":"gpuvigil_gpu_sm_activity_ratio","stat":")" + stat + R"("},"values":[[)" +
           std::to_string(t0) + ",\"" + value + "\"],[" + std::to_string(t0 + 9) + R"(,"NaN"]]})";
  };
  query_answer = net::text_response(200, test::replaced(no_series, "[]",
                                                        '[' + series("min", "0.29") + ',' + series("median", "0.57") +
                                                            ',' + series("max", "1") + ']'));
  open();
  archive->tend(t0);
  add(0, t0 + 10);
  GpuSummary first;
  first.spreads[7] = Spread{570, 290, 1000};
  EXPECT_EQ(ask(0, t0, t0 + 60).points, (std::vector<Point>{{t0, first}, {t0 + 10, busy(0, t0 + 10)}}));
  EXPECT_THAT(questions, testing::ElementsAre("/tenant-secret/api/v1/query"));
}

TEST_F(Remote, SaysWhyAQueryFailed) {
  open();
  query_answer = net::text_response(422, "too many samples");
  EXPECT_THAT(answer({uuid(0), t0, t0 + 60}).error().message, HasSubstr("answered 422: too many samples"));
  query_answer = net::text_response(200, R"({"data":{"result":[7]}})");
  EXPECT_THAT(answer({uuid(0), t0, t0 + 60}).error().message, HasSubstr("history.remote_query"));
  settings.remote_write->target = "/api/v1/push";
  open();
  EXPECT_THAT(answer({uuid(0), t0, t0 + 60}).error().message, HasSubstr("history.remote_query"));
  EXPECT_EQ(questions.size(), 2);
}

TEST_F(Remote, WithKeepLocalTheDiskAnswersUnlessAQueryUrlIsSet) {
  settings.keep_local = true;
  open();
  run(600);
  flush();
  EXPECT_EQ(archive->figures().remote_values_sent, archive->figures().values_written);
  EXPECT_EQ(ask(0, t0, now).points, expected(0, t0, now));
  EXPECT_TRUE(questions.empty());
  settings.remote_query = settings.remote_write;
  settings.remote_query->target = "/prometheus/";
  open();
  EXPECT_TRUE(ask(0, t0, now).points.empty());
  EXPECT_THAT(questions, testing::ElementsAre("/prometheus/api/v1/query"));
}

TEST_F(Remote, RefusesAHeaderThatItSetsItself) {
  settings.headers = {{"content-type", "secret"}};
  const auto opened = Archive::open(loop, data_dir, settings);
  ASSERT_FALSE(opened);
  EXPECT_THAT(opened.error().message, AllOf(HasSubstr("history.headers"), Not(HasSubstr("secret"))));
}

}  // namespace
}  // namespace gpuvigil::telemetry
