#include "os/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

// The linker's names. All that lies between them is read-only, and is as in the file.
extern "C" char __executable_start;
extern "C" char etext;

namespace gpuvigil::os {

void release_startup_pages() {
  const uintptr_t size = reinterpret_cast<uintptr_t>(&etext) - reinterpret_cast<uintptr_t>(&__executable_start);
  madvise(&__executable_start, size - size % static_cast<uintptr_t>(getpagesize()), MADV_DONTNEED);
}

}  // namespace gpuvigil::os
