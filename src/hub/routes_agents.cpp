#include "hub/routes.hpp"
#include "wire/uplink.hpp"

namespace gpuvigil::hub {
namespace {

net::Response protobuf_response(std::string body) {
  return {200, std::make_shared<const std::string>(std::move(body)), wire::protobuf_type};
}

}  // namespace

void routes::join(const Call& call) {
  const auto request = wire::decode_join_request(call.body);
  if (!request) throw Refusal{400, "the request to join is malformed: " + request.error().message};
  const auth::Token& token = *call.caller.token;
  const JoinReply granted{token.cluster, auth::credential_for(token.cluster, request->node, request->secret)};
  call.hub.intake.enrol({.cluster = token.cluster,
                         .name = request->node,
                         .credential = auth::hash_of(granted.credential),
                         .simulated = request->simulated},
                        label(token), [reply = call.reply, granted](const Granted<NodePtr>& node) {
                          reply(node ? protobuf_response(wire::encode(granted)) : refusal_response(node.error()));
                        });
}

void routes::report(const Call& call) {
  auto report = wire::decode_report(call.body);
  if (!report) throw Refusal{400, "the report is malformed: " + report.error().message};
  call.hub.intake.take(call.caller.node, std::move(*report), [reply = call.reply](const Granted<HubReply>& taken) {
    reply(taken ? protobuf_response(wire::encode(*taken)) : refusal_response(taken.error()));
  });
}

}  // namespace gpuvigil::hub
