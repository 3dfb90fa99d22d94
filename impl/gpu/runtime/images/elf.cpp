#include "gpu/runtime/images/elf.hpp"

#include <algorithm>

namespace tensorvet::gpu::runtime {

ByteView part_of(ByteView bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    fail("{} bytes at {} lie past the end of {}", size, offset, bytes.size());
  return bytes.subspan(offset, size);
}

Elf::Elf(ByteView bytes) : bytes_(bytes) {
  const auto header = record_at<Elf64_Ehdr>(bytes, 0);
  if (!text_of(bytes).starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64)
    fail("it is not a 64-bit ELF file");
  const ByteView table = part_of(bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& entry : records_of<Elf64_Shdr>(table)) sections_.push_back({entry, {}});
  for (Section& entry : sections_) entry.name = string_at(header.e_shstrndx, entry.sh_name);
}

const Elf::Section* Elf::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

ByteView Elf::contents(std::string_view name) const {
  const Section* found = section(name);
  return found == nullptr ? ByteView() : part_of(bytes_, found->sh_offset, found->sh_size);
}

std::vector<Elf::Symbol> Elf::symbols(std::string_view table) const {
  std::vector<Symbol> all;
  const Section* found = section(table);
  if (found == nullptr) return all;
  for (const Elf64_Sym& entry : records_of<Elf64_Sym>(contents(table)))
    all.push_back({entry, string_at(found->sh_link, entry.st_name)});
  return all;
}

std::string_view Elf::string_at(uint32_t table, uint32_t offset) const {
  if (table >= sections_.size()) fail("there is no section {} of strings", table);
  const std::string_view strings =
      text_of(part_of(bytes_, sections_[table].sh_offset, sections_[table].sh_size));
  const size_t end = strings.find('\0', offset);
  if (end == std::string_view::npos) fail("the string at {} has no end", offset);
  return strings.substr(offset, end - offset);
}

}  // namespace tensorvet::gpu::runtime
