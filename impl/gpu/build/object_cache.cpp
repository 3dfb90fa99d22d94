#include "gpu/build/object_cache.hpp"

#include <cstdlib>
#include <map>

namespace tensorvet {
namespace {

constexpr uint64_t kMostCachedBytes = uint64_t{512} << 20;

// Empty if the user has none.
Path cache_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return Path(value == nullptr ? "" : value);
  };
  Path cache = variable("XDG_CACHE_HOME");
  if (!cache.is_absolute()) cache = variable("HOME") / ".cache";
  return cache.is_absolute() ? cache / "tensorvet/objects" : Path();
}

Path cached_path(uint64_t key) { return cache_folder() / formatted("{:016x}.o", key); }

// Another run may remove any file at any moment.
void evict_oldest() {
  std::error_code gone;
  std::multimap<std::filesystem::file_time_type, Path, std::greater<>> newest_first;
  for (const auto& entry : std::filesystem::directory_iterator(cache_folder(), gone))
    newest_first.emplace(entry.last_write_time(gone), entry.path());
  uint64_t bytes = 0;
  for (const auto& [time, path] : newest_first) {
    if (const uint64_t size = std::filesystem::file_size(path, gone); !gone) bytes += size;
    if (bytes > kMostCachedBytes) std::filesystem::remove(path, gone);
  }
}

}  // namespace

bool fetch_cached_object(uint64_t key, const Path& to) {
  std::error_code absent;
  if (cache_folder().empty() || !std::filesystem::copy_file(cached_path(key), to, absent))
    return false;
  std::filesystem::last_write_time(cached_path(key), std::filesystem::file_time_type::clock::now(),
                                   absent);
  return true;
}

void cache_object(uint64_t key, const Path& object) {
  if (cache_folder().empty()) return;
  try {
    write_file(cached_path(key), read_file(object, kMostCachedBytes));
  } catch (const Error&) {
    return;  // The next run builds it again.
  }
  evict_oldest();
}

}  // namespace tensorvet
