#include "gpu/bindings/operand_regions.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "tensor/strides.hpp"

namespace tensorvet::cuda_host {
namespace {

using Operands = std::span<const KernelOperand* const>;

uint64_t address_of(const void* data) { return reinterpret_cast<uint64_t>(data); }

// Counted from the element whose indices are all zero.
int64_t offset_of(uint64_t address, const Tensor& tensor) {
  const auto bytes = static_cast<int64_t>(address - address_of(tensor.data()));
  const int64_t width = size_of(tensor.dtype());
  return (bytes < 0 ? bytes - width + 1 : bytes) / width;
}

std::optional<Dims> index_of(int64_t offset, const Tensor& tensor) {
  int64_t position = offset;
  if (!tensor.is_contiguous()) {
    const Dims offsets = strided_offsets(tensor.dims(), tensor.strides());
    position = std::ranges::find(offsets, offset) - offsets.begin();
  }
  if (position < 0 || position >= tensor.size()) return std::nullopt;
  return unravel(position, tensor.dims());
}

// "x[2, 3]", or where there is no element, "x.flat[12]".
std::string element_at(uint64_t address, Operands operands) {
  for (const KernelOperand* operand : operands) {
    if (const auto index = index_of(offset_of(address, operand->tensor), operand->tensor))
      return operand->name + (index->empty() ? "" : bracketed(*index));
  }
  const KernelOperand& first = *operands.front();
  const bool is_a_vector = first.tensor.rank() == 1 && first.tensor.is_contiguous();
  return formatted("{}{}[{}]", first.name, is_a_vector ? "" : ".flat",
                   offset_of(address, first.tensor));
}

bool are_all(Operands operands, KernelOperand::Use use) {
  return std::ranges::all_of(operands, [&](const KernelOperand* it) { return it->use == use; });
}

void open_window(gpu::Region& region, Operands operands) {
  auto [begin, end] = span_of(operands.front()->tensor);
  for (const KernelOperand* alias : operands.subspan(1)) {
    begin = std::min(begin, span_of(alias->tensor).first);
    end = std::max(end, span_of(alias->tensor).second);
  }
  region.window_address = region.address + begin;
  region.window_size = end - begin;
  region.operand = std::make_unique<gpu::Region::Operand>(
      gpu::Region::Operand{operands.front()->name, are_all(operands, KernelOperand::Use::read),
                           [&region, operands](int64_t offset) {
                             return element_at(region.window_address + offset, operands);
                           }});
  region.is_defined = true;
  region.writers = 0;
  if (are_all(operands, KernelOperand::Use::write)) region.forget_writes();
}

void close_window(gpu::Region& region) {
  region.window_address = region.address;
  region.window_size = region.size;
  region.operand.reset();
  region.name = [] { return "an earlier operand"; };
  region.is_defined = true;
  region.is_in_doubt = false;
  region.last_writer = 0;
}

KnownElements known_elements(gpu::Region& region, const Tensor& tensor) {
  const auto [first, last] = span_of(tensor);
  const int64_t width = size_of(tensor.dtype());
  KnownElements known;
  for (const auto& [begin, end] : region.known_stretches()) {
    const int64_t element = (std::max(begin, first) - first + width - 1) / width;
    const int64_t length = (std::min(end, last) - first) / width - element;
    if (length <= 0) continue;
    known.begins.push_back(element);
    known.lengths.push_back(length);
  }
  known.values = Tensor(tensor.dtype(), {std::reduce(known.lengths.begin(), known.lengths.end())});
  uint8_t* next = known.values.data();
  for (size_t i = 0; i < known.begins.size(); next += known.lengths[i++] * width)
    std::memcpy(next, region.bytes + first + known.begins[i] * width, known.lengths[i] * width);
  return known;
}

}  // namespace

OperandRegions::OperandRegions(gpu::Machine& machine, std::span<const KernelOperand> operands)
    : machine_(machine), operands_(operands) {
  for (const KernelOperand& operand : operands) {
    gpu::Region* region = machine.memory().at(address_of(operand.tensor.storage()->data()));
    if (region == nullptr) continue;  // It has no bytes.
    auto aliases = std::ranges::find(all_, region, &Aliases::region);
    if (aliases == all_.end()) aliases = all_.insert(aliases, {region});
    aliases->operands.push_back(&operand);
  }
  for (const Aliases& each : all_) open_window(*each.region, each.operands);
}

OperandRegions::~OperandRegions() {
  for (const Aliases& each : all_) close_window(*each.region);
}

bool OperandRegions::are_sparse() const {
  return std::ranges::any_of(all_,
                             [](const Aliases& each) { return each.region->sparse != nullptr; });
}

std::vector<KnownElements> OperandRegions::known_results() const {
  std::vector<KnownElements> results;
  for (const auto& [name, tensor, use] : operands_) {
    if (use == KernelOperand::Use::read) continue;
    gpu::Region* region = machine_.memory().at(address_of(tensor.storage()->data()));
    results.push_back(region == nullptr || !tensor.is_contiguous()
                          ? KnownElements()
                          : known_elements(*region, tensor));
  }
  return results;
}

std::map<std::string, uint64_t> OperandRegions::reach_of_giants() const {
  std::map<std::string, uint64_t> reach;
  for (const auto& [region, operands] : all_) {
    if (region->sparse && machine_.share().is_fair)
      reach[operands.front()->name] = region->sparse->reach();
  }
  return reach;
}

std::optional<gpu::Fault> OperandRegions::unwritten_output() const {
  for (const auto& [region, operands] : all_) {
    if (!are_all(operands, KernelOperand::Use::write)) continue;
    if (region->is_in_doubt && region->sparse && machine_.share().is_fair) {
      const auto stretches = region->known_stretches();
      if (const auto part =
              describe_wrap(stretches.empty() ? 0 : stretches.back().second, region->size,
                            size_of(operands.front()->tensor.dtype()), region->writers)) {
        return gpu::Fault{gpu::Fault::Kind::memory, "an unwritten output",
                          formatted("never writes the end of {}, {}: {}", region->title(),
                                    machine_.last_launch_text(), *part)};
      }
    }
    if (const std::optional<uint64_t> offset = gpu::Machine::first_unwritten(*region)) {
      return gpu::Fault{
          gpu::Fault::Kind::memory, "an unwritten output",
          formatted("never writes {}, {}", element_at(region->window_address + *offset, operands),
                    machine_.last_launch_text())};
    }
  }
  return std::nullopt;
}

}  // namespace tensorvet::cuda_host
