#include "nvml/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <map>

namespace gpuvigil::nvml {

Result<Library> Library::load() {
  void* handle = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return fail(dlerror());
  Library library;
  const auto bind = [handle](auto& function) {
    function.pointer = reinterpret_cast<decltype(function.pointer)>(dlsym(handle, function.name));
  };
#define FUNCTION(symbol, ...) bind(library.symbol);
#include "nvml/functions.def"
#undef FUNCTION
  return library;
}

std::string describe(const char* function, Code code) {
  static const std::multimap<unsigned, std::string_view> names{
#define CONSTANT(ours, theirs, value) {value, #theirs},
#include "nvml/constants.def"
#undef CONSTANT
  };
  // The return codes come first in the table.
  const auto found = names.lower_bound(code);
  if (found == names.end() || found->first != code || !found->second.starts_with("NVML_ERROR_")) {
    return fmt::format("{} returned error {}", function, code);
  }
  return fmt::format("{} returned {}", function, found->second);
}

Missing missing_for(Code code) {
  switch (code) {
    case error_not_supported:
    case error_function_not_found:
    case error_invalid_argument:  // What an older driver says of a newer field or selector.
    case error_struct_version:
    case error_deprecated:
    case error_not_found:
    case error_vgpu_ecc_not_supported: return Missing::unsupported;
    case error_no_data: return Missing::not_reported;
    case error_no_permission:
    case error_operating_system: return Missing::no_permission;
    case error_gpu_is_lost: return Missing::lost;
    default: return Missing::failed;
  }
}

}  // namespace gpuvigil::nvml
