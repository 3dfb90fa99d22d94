#include "gpu/runtime/images/cubin.hpp"

#include <algorithm>

#include "gpu/runtime/images/elf.hpp"

namespace tensorvet::gpu::runtime {
namespace {

constexpr std::string_view kSharedSection = ".nv.shared.";  // The kernel's name follows.

// .nv.info is a list of these.
struct Attribute {
  static constexpr uint8_t kSized = 4;  // `value` counts the bytes that follow.
  static constexpr uint8_t kRegisterCount = 0x2F;

  uint8_t format;
  uint8_t name;
  uint16_t value;
};

ResourcesByKernel registers_in(ByteView info, const std::vector<Elf::Symbol>& symbols) {
  ResourcesByKernel kernels;
  for (uint64_t offset = 0; offset < info.size();) {
    const auto attribute = record_at<Attribute>(info, offset);
    offset += sizeof attribute;
    if (attribute.format != Attribute::kSized) continue;
    if (attribute.name == Attribute::kRegisterCount) {
      const auto [symbol, count] = record_at<std::array<uint32_t, 2>>(info, offset);
      if (symbol >= symbols.size()) fail("there is no symbol {}", symbol);
      kernels[std::string(symbols[symbol].name)] = {.registers = count, .static_shared_bytes = 0};
    }
    offset += attribute.value;
  }
  return kernels;
}

// ptxas renames a function's own variable NAME to $__NAME__12.
std::string name_in_ptx(std::string_view name) {
  if (name.starts_with("$__")) name = name.substr(3, name.rfind("__") - 3);
  return std::string(name);
}

}  // namespace

ResourcesByKernel resources_in(ByteView cubin) {
  const Elf elf(cubin);
  const std::vector<Elf::Symbol> symbols = elf.symbols(".symtab");
  ResourcesByKernel kernels = registers_in(elf.contents(".nv.info"), symbols);

  // From sm_90 on, sizes and offsets count the kilobyte that the system keeps.
  const bool reserves = std::ranges::any_of(symbols, [](const Elf::Symbol& symbol) {
    return symbol.name.starts_with(".nv.reservedSmem");
  });
  const uint64_t reserved = reserves ? 1024 : 0;
  const auto kernel_of = [&](const Elf::Section& section) {
    return section.name.starts_with(kSharedSection)
               ? kernels.find(section.name.substr(kSharedSection.size()))
               : kernels.end();
  };
  for (const Elf::Section& section : elf.sections()) {
    if (const auto kernel = kernel_of(section); kernel != kernels.end())
      kernel->second.static_shared_bytes = section.sh_size - std::min(section.sh_size, reserved);
  }

  // Variables have symbols only after ptxas's -g or --preserve-relocs.
  for (const Elf::Symbol& symbol : symbols) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0 ||
        symbol.st_value < reserved || symbol.st_shndx >= elf.sections().size())
      continue;
    const Elf::Section& section = elf.sections()[symbol.st_shndx];
    const auto place = [&](Resources& resources) {
      resources.shared_offsets[name_in_ptx(symbol.name)] = symbol.st_value - reserved;
    };
    if (const auto kernel = kernel_of(section); kernel != kernels.end()) place(kernel->second);
    // One that several kernels reach has the same place in each.
    if (section.name == ".nv_debug.shared") {
      for (auto& [name, resources] : kernels) place(resources);
    }
  }
  return kernels;
}

}  // namespace tensorvet::gpu::runtime
