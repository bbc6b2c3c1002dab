#pragma once

#include "auth/scope.hpp"
#include "pools/definition.hpp"
#include "report/json_values.hpp"

// Pools and projects as the API takes them, which is also how they are stored.
namespace gpuvigil::hub {

Result<pools::Pool> parse_pool(const std::string& name, std::string_view body);
Result<auth::Project> parse_project(std::string_view body);

boost::json::object definition_json(const pools::Pool& pool);
boost::json::object definition_json(const auth::Project& project);

}  // namespace gpuvigil::hub
