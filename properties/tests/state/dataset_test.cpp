#include <algorithm>
#include <numeric>
#include <set>
#include <thread>

#include "properties/tests/support.hpp"
#include "state/datasets/cursor_blob.hpp"

namespace tensorvet {
namespace {

const Strings kNestedNames{"a", "b:lengths", "b:values"};

Tensor int32s(const Dims& values) { return integers({std::ssize(values)}, values, DType::int32); }

Fields nested_dataset() {
  return {int32s({30, 10, 20}), int32s({2, 3, 1}), list({1, 2, 3, 4, 5, 6})};
}

Dims domains_of(const Strings& names) {
  const FieldTree tree(names);
  Dims domains(names.size());
  for (size_t i = 0; i < names.size(); ++i) domains[i] = static_cast<int64_t>(tree.domain_of(i));
  return domains;
}

Bytes blob_of(const TreeCursor& cursor) {
  return write_to_memory([&](ByteSink& out) { write_cursor_blob(out, "c", cursor); });
}

std::string hex_of(std::string_view text) {
  return joined(text, "", [](char c) { return formatted("{:02x}", c); });
}

Bytes blob_with(const std::string& tensor_hex, std::string_view content = "a b:lengths b:values ") {
  return from_hex(formatted("0A0163 121B{} {} 22{:02x}{}", hex_of("std::unique_ptr<TreeCursor>"),
                            tensor_hex, content.size(), hex_of(content)));
}

TEST(FieldTree, TheLongestPrefixClaimsAField) {
  EXPECT_EQ(
      domains_of({"a", "b:lengths", "b:values:lengths", "b:values:values", "c:lengths", "c:x"}),
      (Dims{0, 0, 1, 2, 0, 3}));
  EXPECT_EQ(domains_of({"lengths", "values", "b:lengths", "b", "bb:x", "b:c:d"}),
            (Dims{0, 0, 0, 2, 0, 2}));
  EXPECT_REFUSED(FieldTree({"b:values", "b:lengths"}), "'b:values', comes before its length field");
  EXPECT_REFUSED(FieldTree({std::string(64, ':')}), "more parts than the limit of 64");
}

TEST(Dataset, InconsistencyIsNamed) {
  const FieldTree tree(kNestedNames);
  const auto check_with = [&](size_t field, const Tensor& tensor) {
    Fields fields = nested_dataset();
    fields[field] = tensor;
    DatasetView(tree, fields).check_consistency();
  };
  EXPECT_REFUSED(check_with(0, int32s({1, 2, 3, 4})),
                 "'a' has 4 rows, but another field in the root has 3");
  EXPECT_REFUSED(check_with(1, int32s({2, 3, 0})),
                 "'b:values' has 6 rows, but 'b:lengths' adds up to 5");
  EXPECT_REFUSED(check_with(1, int32s({2, 3, 2})),
                 "counts up to row 7, but its fields have 6 rows");
  EXPECT_REFUSED(check_with(1, int32s({7, -1, 0})), "'b:lengths'[1] is -1");
  EXPECT_REFUSED(check_with(1, list({2, 3, 1})), "not an int32 vector");
  EXPECT_REFUSED(check_with(0, floats({}, {1})), "is a scalar");
  EXPECT_NO_THROW(DatasetView(FieldTree({"lengths"}), Fields{int32s({4})}).check_consistency());
}

TEST(Dataset, AppendIsAllOrNothingAndSparesCopies) {
  Fields dataset{Tensor(DType::float32, {0}), Tensor(DType::float32, {0})};
  append(dataset, Fields{list({1}), list({2})});
  append(dataset, Fields{list({3}), list({4})});
  EXPECT_REFUSED(append(dataset, Fields{list({5}), int32s({6})}),
                 "cannot take the rows of int32[1]");
  Fields fork = dataset;
  append(fork, Fields{list({7}), list({7})});
  append(dataset, Fields{list({8}), list({8})});
  EXPECT_EQ(fork[0].integers(), (Dims{1, 3, 7}));
  EXPECT_EQ(dataset[0].integers(), (Dims{1, 3, 8}));
}

TEST(Dataset, AppendsMoveTheRowsOnlyAsTheirCountDoubles) {
  Fields dataset{list({})};
  int moves = 0;
  for (int64_t i = 0; i < 1000; ++i) {
    const Storage* before = dataset[0].storage().get();
    append(dataset, Fields{list({i})});
    if (dataset[0].storage().get() != before) ++moves;
  }
  EXPECT_LE(moves, 11);
}

TEST(Dataset, ShufflingKeepsToItsWindowsAndReachesEachOfThem) {
  const FieldTree tree({"key"});
  const Fields fields{int32s({8, 7, 6, 5, 4, 3, 2, 1, 0})};
  std::set<Dims> batches;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Dims order = sort_and_shuffle({tree, fields}, {0, 2, 2, seed}).integers();
    EXPECT_EQ(order.back(), 0);
    for (size_t i = 0; i < 8; i += 2) {
      EXPECT_EQ((order[i] - 1) / 4, (order[i + 1] - 1) / 4);
      batches.insert({order[i], order[i + 1]});
    }
  }
  EXPECT_EQ(batches.size(), 2U * 4 * 3);
  // One batch larger than the dataset leaves only the sort, which is stable.
  EXPECT_EQ(sort_and_shuffle({tree, Fields{int32s({1, 0, 1, 0})}}, {0, 5}).integers(),
            (Dims{1, 3, 0, 2}));
  EXPECT_REFUSED(sort_and_shuffle({FieldTree(kNestedNames), nested_dataset()}, {2}),
                 "not an int32 vector in the root");
}

TEST(TreeCursor, ARefusedReadLeavesItInPlace) {
  TreeCursor cursor{FieldTree(kNestedNames)};
  Fields fields = nested_dataset();
  const Tensor matrix = cursor.compute_offsets(fields);
  EXPECT_EQ(matrix.integers(), (Dims{0, 0, 1, 2, 2, 5, 3, 6}));
  EXPECT_EQ(shown(cursor.read_next(fields, {2}).back()), "int64[5] 1, 2, 3, 4, 5");
  EXPECT_REFUSED(cursor.read_next(fields, {-1}), "the batch size is -1");
  EXPECT_REFUSED(cursor.read_random(fields, list({0, 0, -1}), matrix, {}),
                 "index -1 is not among the 3 records");
  fields[2] = list({1, 2, 3, 4, 5});
  EXPECT_REFUSED(cursor.read_next(fields, {}), "counts up to row 6");
  EXPECT_EQ(cursor.offsets(), (Dims{2, 5}));
}

TEST(TreeCursor, ThreadsThatShareOneReadEachRecordOnce) {
  Dims records(2000);
  std::iota(records.begin(), records.end(), 0);
  const Fields fields{list(records)};
  TreeCursor cursor{FieldTree({"a"})};
  std::array<Dims, 3> seen;
  {
    std::vector<std::jthread> readers;
    readers.reserve(seen.size());
    for (Dims& mine : seen) {
      readers.emplace_back([&] {
        for (int i = 0; i < 700; ++i)
          std::ranges::copy(cursor.read_next(fields, {})[0].integers(), std::back_inserter(mine));
      });
    }
  }
  Dims all;
  for (const Dims& mine : seen) all.insert(all.end(), mine.begin(), mine.end());
  std::ranges::sort(all);
  EXPECT_EQ(all, records);
}

TEST(CursorBlob, TheBytesAreCaffe2s) {
  const Bytes moved = blob_with("1A12 0802 100A 42020800 52020205 5A0408001002");
  EXPECT_EQ(blob_of(TreeCursor(FieldTree(kNestedNames), {2, 5})), moved);
  EXPECT_EQ(blob_of(TreeCursor(FieldTree(kNestedNames))), blob_with(""));
  const CursorBlob blob = read_cursor_blob(moved);
  EXPECT_EQ(blob.name, "c");
  EXPECT_EQ(blob.cursor.tree().names(), kNestedNames);
  EXPECT_EQ(blob.cursor.offsets(), (Dims{2, 5}));
}

TEST(CursorBlob, OlderAndOtherWritersRead) {
  const auto offsets = [](const std::string& tensor) {
    return read_cursor_blob(blob_with(tensor)).cursor.offsets();
  };
  EXPECT_EQ(offsets(""), Dims{});
  EXPECT_EQ(offsets("1A00"), Dims{});
  EXPECT_EQ(offsets("1A04 0800 100A"), Dims{});
  EXPECT_EQ(offsets("1A09 0A0102 100A 5002 5005"), (Dims{2, 5}));
  EXPECT_EQ(offsets("1A07 0801 100A 520109"), Dims{9});
  EXPECT_EQ(read_cursor_blob(blob_with("", "a\n b")).cursor.tree().names(), (Strings{"a", "b"}));
}

TEST(CursorBlob, WhatWouldMisplaceACursorIsRefused) {
  EXPECT_REFUSED(read_cursor_blob(blob_with("1A09 0803 100A 5203010203")),
                 "3 offsets for 2 domains");
  EXPECT_REFUSED(read_cursor_blob(blob_with("1A04 0802 100A")),
                 "the tensor at byte 32 has 0 offsets");
  EXPECT_REFUSED(read_cursor_blob(blob_with("1A06 0802 52020205")), "has data type 1");
  EXPECT_REFUSED(read_cursor_blob(blob_with("1A0E 0802 100A 52020205 5A0408011002")),
                 "the segment [1, 2]");
  EXPECT_REFUSED(read_cursor_blob(blob_with("1800")), "has the wrong wire type");
  EXPECT_REFUSED(blob_of(TreeCursor(FieldTree({"a b"}))), "cannot keep 'a b'");
}

}  // namespace
}  // namespace tensorvet
