#include "gpu/runtime/preload/redirect.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/files.hpp"
#include "gpu/runtime/images/elf.hpp"
#include "gpu/runtime/runtime.hpp"

namespace tensorvet::gpu::runtime {
namespace {

// It stays mapped, since refusals point to its names.
ByteView map_executable() {
  const Descriptor file(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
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

// The function of that name in this library. Null if there is none.
const void* own_function(std::string_view name) {
  static void* const kLibrary = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(redirect_executable), &library);
    return dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }();
  return name.starts_with("cuda") || name.starts_with("__cuda") ? dlsym(kLibrary, name.data())
                                                                : nullptr;
}

// As in cuInit and cublasCreate_v2, and unlike cuserid.
bool is_nvidias(std::string_view name) {
  constexpr std::array<std::string_view, 13> kPrefixes{
      "cu",       "cuda", "cublas", "cudnn", "cufft", "curand",   "cusolver",
      "cusparse", "nccl", "nppi",   "npps",  "nvrtc", "nvJitLink"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
    return name.starts_with(prefix) && name.size() > prefix.size() &&
           std::isupper(name[prefix.size()]) != 0;
  });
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
void write_jump(ByteWriter& code, const void* function) {
  code.write_raw(bytes_of("\x48\xB8"));  // mov rax, ...
  code.write<uint64_t>(reinterpret_cast<uint64_t>(function));
  code.write_raw(bytes_of("\xFF\xE0"));  // jmp rax
}

Bytes refusal_of(std::string_view name) {
  ByteWriter code;
  code.write_raw(bytes_of("\x48\xBF"));  // mov rdi, ...
  code.write<uint64_t>(reinterpret_cast<uint64_t>(name.data()));
  write_jump(code, reinterpret_cast<void*>(tensorvet_refuse));
  return code.take();
}

// Its functions start at multiples of 16 bytes, so each has room for a jump.
bool redirect_static_runtime(const Elf& program) {
  bool has_runtime = false;
  for (const Elf::Symbol& symbol : program.symbols(".symtab")) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const void* own = own_function(symbol.name);
    if (own == nullptr) continue;
    ByteWriter code;
    write_jump(code, own);
    overwrite(load_address() + symbol.st_value, code.take(), PROT_READ | PROT_EXEC);
    has_runtime = true;
  }
  return has_runtime;
}

void refuse_imports(const Elf& program, const std::vector<Elf::Symbol>& imports) {
  for (const char* table : {".rela.plt", ".rela.dyn"}) {
    for (const Elf64_Rela& slot : records_of<Elf64_Rela>(program.contents(table))) {
      const auto type = ELF64_R_TYPE(slot.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const std::string_view name = imports.at(ELF64_R_SYM(slot.r_info)).name;
      if (!is_nvidias(name) || own_function(name) != nullptr) continue;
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
