// The functions that the driver gives to every kernel.

#include <cstdio>
#include <cstring>

#include "base/text.hpp"
#include "gpu/machine/area.hpp"

namespace tensorvet::gpu {
namespace {

constexpr size_t kLongestPrinted = 1 << 16;

class ServiceCall {
 public:
  ServiceCall(Execution& execution, Warp& warp, const Strand& strand, const Call& call, int lane)
      : execution_(execution), warp_(warp), strand_(strand), call_(call), lane_(lane) {}

  void print() {
    const std::string pattern = string_at(argument(0));
    uint64_t next = argument(1);
    std::string text;
    uint64_t conversions = 0;
    for (size_t i = 0; i < pattern.size(); ++i) {
      const size_t end = pattern.find_first_not_of("#-+ .*0123456789hlz", i + 1);
      if (pattern[i] != '%' || end == std::string::npos) {
        text += pattern[i];
        continue;
      }
      text += pattern[end] == '%' ? "%" : converted(pattern.substr(i, end + 1 - i), next);
      conversions += pattern[end] != '%';
      i = end;
    }
    std::fwrite(text.data(), 1, text.size(), stdout);
    give(conversions);
  }

  void fail_an_assertion() {
    execution_.machine.reporter.stop(
        Fault::Kind::crash, "a failed assertion",
        formatted("{} fails the assertion `{}`", execution_.who(warp_, strand_, lane_),
                  printable(string_at(argument(0)))));
  }

  void allocate() {
    Region* region = execution_.machine.memory.allocate(
        argument(0), Region::Space::global, execution_.kernel.device,
        [&place = strand_.place()] { return "the allocation at " + place; });
    if (region != nullptr) region->is_of_the_heap = true;
    give(region == nullptr ? 0 : region->address);
  }

  void release() {
    if (argument(0) == 0) return;
    Region* region = execution_.machine.memory.at(argument(0));
    if (region == nullptr || region->address != argument(0) || !region->is_of_the_heap) {
      execution_.machine.reporter.stop(
          Fault::Kind::memory, "a bad free",
          execution_.who(warp_, strand_, lane_) + " frees what is no live allocation of malloc's");
    }
    execution_.machine.memory.release(*region);
    execution_.last_regions = {};
  }

 private:
  uint64_t argument(size_t position) const {
    uint64_t value = 0;
    if (position >= call_.arguments.size()) return value;
    const Extent extent = call_.arguments[position];
    std::memcpy(&value, strand_.frame->local_of(lane_) + extent.offset, std::min(extent.bytes, 8U));
    return value;
  }

  void give(uint64_t value) const {
    for (const Extent& extent : call_.results)
      std::memcpy(strand_.frame->local_of(lane_) + extent.offset, &value,
                  std::min(extent.bytes, 8U));
  }

  uint64_t value_at(uint64_t address, size_t bytes) const {
    const Area area = area_near(execution_, *warp_.block, {.frame = strand_.frame}, address);
    if (!area.holds(address, bytes)) {
      execution_.machine.reporter.stop(
          Fault::Kind::memory, "a bad argument",
          formatted("{} gives {} too few values, or a bad string",
                    execution_.who(warp_, strand_, lane_), call_.name));
    }
    uint64_t value = 0;
    std::memcpy(&value, area.bytes_at(address - area.address, lane_), bytes);
    return value;
  }

  std::string string_at(uint64_t address) const {
    if (address == 0) return "(null)";
    std::string text;
    while (const auto c = static_cast<char>(value_at(address + text.size(), 1))) text += c;
    return text;
  }

  // Values lie one after another, each aligned to its size.
  uint64_t take(uint64_t& next, size_t bytes) const {
    next = (next + bytes - 1) / bytes * bytes + bytes;
    return value_at(next - bytes, bytes);
  }

  std::string converted(std::string conversion, uint64_t& next) const {
    for (size_t star = 0; (star = conversion.find('*')) != std::string::npos;)
      conversion.replace(star, 1, std::to_string(static_cast<int32_t>(take(next, 4))));
    const char letter = conversion.back();
    const bool is_long = std::erase(conversion, 'l') + std::erase(conversion, 'z') > 0;
    const auto with = [&](auto value) {
      const int size = std::snprintf(nullptr, 0, conversion.c_str(), value);
      std::string text(std::clamp<int>(size, 0, kLongestPrinted), '\0');
      std::snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
      return text;
    };
    if (letter == 's') return with(string_at(take(next, 8)).c_str());
    if (letter == 'p') return with(std::bit_cast<void*>(take(next, 8)));
    if (std::strchr("aAeEfFgG", letter) != nullptr)
      return with(std::bit_cast<double>(take(next, 8)));
    if (std::strchr("cdiouxX", letter) == nullptr) return conversion;
    if (!is_long) return with(static_cast<int>(take(next, 4)));
    conversion.insert(conversion.size() - 1, "l");
    return with(take(next, 8));
  }

  Execution& execution_;
  Warp& warp_;
  const Strand& strand_;
  const Call& call_;
  int lane_;
};

}  // namespace

bool call_service(Execution& execution, Warp& warp, const Strand& strand, const Call& call) {
  const auto service = call.name == "vprintf"        ? &ServiceCall::print
                       : call.name == "__assertfail" ? &ServiceCall::fail_an_assertion
                       : call.name == "malloc"       ? &ServiceCall::allocate
                       : call.name == "free"         ? &ServiceCall::release
                                                     : nullptr;
  if (service == nullptr) return false;
  for_each_lane(strand.lanes,
                [&](int lane) { (ServiceCall(execution, warp, strand, call, lane).*service)(); });
  return true;
}

}  // namespace tensorvet::gpu
