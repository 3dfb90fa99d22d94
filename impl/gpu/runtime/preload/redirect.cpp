#include "gpu/runtime/preload/redirect.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "gpu/runtime/images/elf.hpp"
#include "gpu/runtime/runtime.hpp"

namespace tensorvet::gpu::runtime {
namespace {

// It stays mapped, since refusals point to its names.
ByteView map_executable() {
  const Descriptor file(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) fail("the program cannot be opened: {}", system_error_text());
  const size_t size = lseek(file.get(), 0, SEEK_END);
  const void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (bytes == MAP_FAILED) fail("the program cannot be read: {}", system_error_text());
  return {static_cast<const uint8_t*>(bytes), size};
}

uint64_t load_address() {
  uint64_t address = 0;
  const auto take_first = [](dl_phdr_info* object, size_t, void* result) {
    *static_cast<uint64_t*>(result) = object->dlpi_addr;
    return 1;
  };
  dl_iterate_phdr(take_first, &address);
  return address;
}

void* look_up(void* library, std::string_view name) {
  return dlsym(library, std::string(name).c_str());
}

// The function of that name in this library. Null if there is none.
const void* own_function(std::string_view name) {
  static void* const kLibrary = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(redirect_executable), &library);
    return dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }();
  return name.starts_with("cuda") || name.starts_with("__cuda") ? look_up(kLibrary, name) : nullptr;
}

// Whether an imported function is found in one of NVIDIA's libraries, and so not in this one.
bool is_nvidias(std::string_view name) {
  constexpr std::array<std::string_view, 13> kLibraries{
      "libcuda.",  "libcudart.",  "libcublas",   "libcudnn", "libcufft",
      "libcurand", "libcusolver", "libcusparse", "libnccl",  "libnpp",
      "libnvrtc",  "libnvjpeg",   "libnvJitLink"};
  Dl_info library{};
  if (dladdr(look_up(RTLD_DEFAULT, name), &library) == 0) return false;
  const std::string file = Path(library.dli_fname).filename();
  return std::ranges::any_of(kLibraries,
                             [&](std::string_view start) { return file.starts_with(start); });
}

void overwrite(uint64_t address, ByteView bytes, int protection) {
  const uint64_t page = address & -getpagesize();
  const auto protect = [&](int rights) {
    if (mprotect(std::bit_cast<void*>(page), address + bytes.size() - page, rights) != 0)
      fail("the program's calls cannot be redirected: {}", system_error_text());
  };
  protect(PROT_READ | PROT_WRITE);
  std::ranges::copy(bytes, std::bit_cast<uint8_t*>(address));
  protect(protection);
}

// These write x86-64.
Bytes jump_to(const void* function) {
  ByteWriter code;
  code.write_raw(bytes_of("\x48\xB8"));  // mov rax, ...
  code.write<uint64_t>(reinterpret_cast<uint64_t>(function));
  code.write_raw(bytes_of("\xFF\xE0"));  // jmp rax
  return code.take();
}

Bytes refusal_of(std::string_view name) {
  ByteWriter code;
  code.write_raw(bytes_of("\x48\xBF"));  // mov rdi, ...
  code.write<uint64_t>(reinterpret_cast<uint64_t>(name.data()));
  code.write_raw(jump_to(reinterpret_cast<void*>(tensorvet_refuse)));
  return code.take();
}

// Its functions start at multiples of 16 bytes, so each has room for a jump. Those that we lack are
// an older release's, and are told from the program's own by lying among the rest.
bool redirect_static_runtime(const Elf& program) {
  std::vector<Elf::Symbol> functions = program.symbols(".symtab");
  std::erase_if(functions, [](const Elf::Symbol& symbol) {
    return ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
           !(symbol.name.starts_with("cuda") || symbol.name.starts_with("__cuda"));
  });
  std::ranges::sort(functions, {}, &Elf::Symbol::st_value);
  const auto is_ours = [](const Elf::Symbol& symbol) {
    return own_function(symbol.name) != nullptr;
  };
  while (!functions.empty() && !is_ours(functions.back())) functions.pop_back();
  for (auto next = std::ranges::find_if(functions, is_ours); next != functions.end(); ++next) {
    const Bytes code = is_ours(*next) ? jump_to(own_function(next->name)) : refusal_of(next->name);
    if (is_ours(*next) || code.size() <= next->st_size)
      overwrite(load_address() + next->st_value, code, PROT_READ | PROT_EXEC);
  }
  return !functions.empty();
}

void refuse_imports(const Elf& program, const std::vector<Elf::Symbol>& imports) {
  for (const char* table : {".rela.plt", ".rela.dyn"}) {
    for (const Elf64_Rela& slot : records_of<Elf64_Rela>(program.contents(table))) {
      const auto type = ELF64_R_TYPE(slot.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const std::string_view name = imports.at(ELF64_R_SYM(slot.r_info)).name;
      if (!is_nvidias(name)) continue;
      const Bytes code = refusal_of(name);
      const auto refusal = reinterpret_cast<uint64_t>(
          mmap(nullptr, code.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
      overwrite(refusal, code, PROT_READ | PROT_EXEC);
      overwrite(load_address() + slot.r_offset, std::bit_cast<std::array<uint8_t, 8>>(refusal),
                PROT_READ | PROT_WRITE);
    }
  }
}

}  // namespace

void redirect_executable() {
  const Elf program(map_executable());
  const std::vector<Elf::Symbol> imports = program.symbols(".dynsym");
  refuse_imports(program, imports);
  const bool has_kernels = program.section(".nvFatBinSegment") != nullptr;
  const bool imports_runtime = std::ranges::any_of(
      imports, [](const Elf::Symbol& symbol) { return own_function(symbol.name) != nullptr; });
  if (!imports_runtime && !redirect_static_runtime(program) && has_kernels)
    fail(
        "the program has CUDA's static runtime and is stripped: link it with -cudart shared, or "
        "keep its symbols");
}

}  // namespace tensorvet::gpu::runtime
