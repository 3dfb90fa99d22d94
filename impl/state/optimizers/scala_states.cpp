#include "state/optimizers/scala_states.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "state/arrays/formats/mxnet_record.hpp"
#include "state/optimizers/java_stream.hpp"

namespace tensorvet {
namespace {

// No optimizer has more than three.
constexpr int32_t kMaxArraysInBundle = 64;

// A key, and how many arrays its state has.
using EntryOutline = std::pair<Key, size_t>;

void scan_state_record(ByteReader& in, const ArrayVisitor& visit) {
  const uint64_t place = in.place_of(in.offset());
  const std::optional<StoredArray> record = scan_mxnet_record(in);
  if (!record || record->storage != StorageType::dense) {
    fail("the record at byte {} is not a dense array", place);
  }
  visit(record, in);
}

// One record, or a bundle: a whole stream of its own. Scala's DCASGD writes the first where its
// reader expects the second, so the bytes decide and not the optimizer.
size_t scan_state(ByteReader& in, const ArrayVisitor& visit) {
  const bool is_bundle = in.read_text(kJavaStreamMagic.size(), "the state") == kJavaStreamMagic;
  in.seek(0);
  if (!is_bundle) {
    scan_state_record(in, visit);
    return 1;
  }
  JavaStreamReader bundle(in);
  const int32_t count = bundle.read_int("the bundle's count");
  if (count < 1 || count > kMaxArraysInBundle) {
    bundle.reject("the bundle's count",
                  formatted("is {}, outside 1 to {}", count, kMaxArraysInBundle));
  }
  for (int32_t i = 0; i < count; ++i) {
    const int32_t length = bundle.read_int("a record's length");
    if (length < 0) bundle.reject("a record's length", formatted("is {}", length));
    PartReader record(bundle, length, "a record");
    scan_state_record(record, visit);
  }
  return count;
}

[[noreturn]] void reject_missing_entries(const JavaStreamReader& in, int32_t found, int32_t count) {
  fail(
      "the entry count at byte {} is {}, but the stream ends at byte {} after {}. MXNet's Scala "
      "updater wrote such streams until March 2019: it counted null states, as of SGD without "
      "momentum, but did not write them{}",
      in.place_of(0), count, in.place_of(in.size()), found,
      in.is_surely_complete() ? "" : ". Or else the file was cut off at the end of a block");
}

std::vector<EntryOutline> scan_entries(ByteReader& outer, const ArrayVisitor& visit,
                                       const std::function<void()>& visit_null) {
  JavaStreamReader in(outer);
  const int32_t count = in.read_int("the entry count");
  if (count < 0 || std::cmp_greater(count, kMaxArraysInFile)) {
    in.reject("the entry count",
              formatted("is {}, outside 0 to {}", count, with_commas(kMaxArraysInFile)));
  }
  std::vector<EntryOutline> entries;
  std::set<Key> seen;
  for (int32_t i = 0; i < count; ++i) {
    if (in.remaining() == 0 && in.may_be_complete()) reject_missing_entries(in, i, count);
    const std::string field = formatted("the key of entry {}", i);
    const Key key = in.read_int(field);
    if (!seen.insert(key).second) in.reject(field, formatted("is {}, a second time", key));
    entries.emplace_back(key, at_place(formatted("key {}", key), [&]() -> size_t {
                           const int32_t length = in.read_int("the state's length");
                           if (length <= 0) {
                             visit_null();
                             return 0;
                           }
                           PartReader state(in, length, "the state");
                           return scan_state(state, visit);
                         }));
  }
  return entries;
}

Bytes record_bytes(const Tensor& tensor) {
  const Array array = tensor;
  const MxnetVersion version = version_for({&array, 1}, MxnetVersion::automatic);
  return write_to_memory(
      [&](ByteSink& out) { write_mxnet_record(out, array, version, "a state"); });
}

Bytes state_bytes(const std::vector<Tensor>& tensors) {
  if (tensors.size() <= 1) return tensors.empty() ? Bytes{} : record_bytes(tensors.front());
  std::vector<Bytes> records;
  uint64_t size = sizeof(int32_t);
  for (const Tensor& tensor : tensors) {
    size += sizeof(int32_t) + records.emplace_back(record_bytes(tensor)).size();
  }
  return write_to_memory([&](ByteSink& out) {
    JavaStreamWriter bundle(out, size);
    bundle.put_size(records.size(), "the bundle's count");
    for (const Bytes& record : records) {
      bundle.put_size(record.size(), "a record's length");
      bundle.put(record, "a record");
    }
  });
}

size_t scala_bucket(Key key, size_t buckets) {
  constexpr uint32_t kMultiplier = 0x9e3775cd;
  constexpr int kRotation = 4;  // Fixed by the table's first size, 16.
  const uint32_t hash = __builtin_bswap32(static_cast<uint32_t>(key) * kMultiplier) * kMultiplier;
  return std::rotr(hash, kRotation) >> (32 - std::countr_zero(buckets));
}

// A chain's newest key is last here, and first in Scala, which also walks the buckets downward.
using ScalaTable = std::vector<std::vector<Key>>;

std::vector<Key> keys_of(const ScalaTable& table) {
  std::vector<Key> keys;
  for (const std::vector<Key>& chain : table) keys.insert(keys.end(), chain.begin(), chain.end());
  std::ranges::reverse(keys);
  return keys;
}

// The order in which Scala 2.11's mutable.HashMap lists keys that were added in the given order.
std::vector<Key> in_scala_order(const std::vector<Key>& keys) {
  ScalaTable table(16);
  const auto add = [&](Key key) { table[scala_bucket(key, table.size())].push_back(key); };
  for (size_t i = 0; i < keys.size(); ++i) {
    add(keys[i]);
    if (i + 1 <= table.size() * 3 / 4) continue;
    const std::vector<Key> so_far = keys_of(table);
    table = ScalaTable(2 * table.size());
    std::ranges::for_each(so_far, add);
  }
  return keys_of(table);
}

void require_no_master_weights(const Updater& updater) {
  if (updater.optimizer().master_weights) {
    fail("the Scala stream has no place for master weights; use a checkpoint");
  }
}

}  // namespace

std::vector<ScalaEntry> read_scala_entries(ByteReader& in) {
  std::vector<Tensor> tensors;
  const auto load = [&](const std::optional<StoredArray>& stored, ByteReader& source) {
    tensors.push_back(std::get<Tensor>(load_array(stored, source)));
  };
  std::vector<ScalaEntry> entries;
  size_t next = 0;
  for (const auto& [key, count] : scan_entries(in, load, [] {})) {
    ScalaEntry& entry = entries.emplace_back(ScalaEntry{key});
    while (entry.tensors.size() < count) entry.tensors.push_back(std::move(tensors[next++]));
  }
  return entries;
}

Labels scan_scala_states(ByteReader& in, const ArrayVisitor& visit) {
  Labels labels;
  for (const auto& [key, count] : scan_entries(in, visit, [&] { visit(std::nullopt, in); })) {
    if (count == 0) labels.names.push_back(std::to_string(key));
    for (size_t i = 0; i < count; ++i) labels.names.push_back(formatted("{}.{}", key, i));
  }
  return labels;
}

void write_scala_entries(ByteSink& out, const std::vector<ScalaEntry>& entries) {
  if (entries.size() > kMaxArraysInFile) {
    fail("there are {}; the limit is {}", counted(entries.size(), "key"),
         with_commas(kMaxArraysInFile));
  }
  std::vector<Bytes> states;
  uint64_t size = sizeof(int32_t);
  for (const ScalaEntry& entry : entries) {
    size += 2 * sizeof(int32_t) + states.emplace_back(state_bytes(entry.tensors)).size();
  }
  JavaStreamWriter stream(out, size);
  stream.put_size(entries.size(), "the entry count");
  for (size_t i = 0; i < entries.size(); ++i) {
    stream.put_int(entries[i].key, formatted("the key of entry {}", i));
    stream.put_size(states[i].size(), formatted("the length of key {}'s state", entries[i].key));
    stream.put(states[i], formatted("the state of key {}", entries[i].key));
  }
}

void write_scala_states(ByteSink& out, const Updater& updater) {
  require_no_master_weights(updater);
  std::vector<Key> keys;
  for (const auto& [key, state] : updater.states()) keys.push_back(key);
  std::vector<ScalaEntry> entries;
  for (const Key key : in_scala_order(keys))
    entries.push_back({key, updater.states().at(key).tensors});
  write_scala_entries(out, entries);
}

void load_scala_states(ByteReader& in, Updater& updater) {
  require_no_master_weights(updater);
  KeyStates loaded;
  for (ScalaEntry& entry : read_scala_entries(in)) {
    const auto known = updater.states().find(entry.key);
    const int64_t steps = known == updater.states().end() ? 0 : known->second.steps;
    loaded[entry.key] = {steps, std::move(entry.tensors)};
  }
  updater.set_states(std::move(loaded));
}

}  // namespace tensorvet
