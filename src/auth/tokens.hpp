#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "store/schema.hpp"

// Tokens are random and long, so a plain hash of one is safe to store. The functions throw as store/ does.
namespace gpuvigil::auth {

enum class Role : uint8_t { admin, viewer, join };
inline constexpr std::array<std::string_view, 3> role_names{"admin", "viewer", "join"};
constexpr std::string_view name(Role role) { return role_names.at(static_cast<size_t>(role)); }

struct Token {
  int64_t id = 0;
  Role role{};
  std::string name;
  std::string cluster;                // Of a join token.
  std::vector<std::string> projects;  // Of a viewer. None for the whole fleet.
  double created = 0;
  std::optional<double> expires;
  std::optional<double> revoked;
};

// "token 3 (ops)", as the audit trail names it.
std::string label(const Token& token);

// Why it is no longer good. Empty while it is.
std::string lapse_of(const Token& token, double now);

std::string hash_of(std::string_view secret);

// Sets the token's id, and gives its secret, which is not stored.
std::string create_token(store::Database& database, Token& token, const std::string& who);

// None if there is no such token.
std::optional<Token> revoke_token(store::Database& database, int64_t id, const std::string& who, double now);

std::optional<Token> find_token(store::Database& database, const std::string& hash);
std::vector<Token> list_tokens(store::Database& database);

inline constexpr std::string_view credential_prefix = "gvn_";

// What a node speaks with, made from a secret of its own.
std::string credential_for(std::string_view cluster, std::string_view node, std::string_view secret);

}  // namespace gpuvigil::auth
