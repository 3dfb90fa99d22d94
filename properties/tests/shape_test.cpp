#include "tensor/shape.hpp"

#include "properties/tests/support.hpp"
#include "state/arrays/formats/shape_record.hpp"

namespace tensorvet {
namespace {

constexpr int64_t kAny = Shape::kUnknown;

TEST(Shape, TellsTheFourEdgesApart) {
  EXPECT_EQ(to_string(Shape::unknown_rank()), "[...]");
  EXPECT_EQ(to_string(Shape(Dims{})), "[]");
  EXPECT_EQ(to_string(Shape({kAny, 0})), "[?, 0]");
  EXPECT_EQ(Shape::unknown_rank().element_count(), std::nullopt);
  EXPECT_EQ(Shape(Dims{}).element_count(), 1);
  EXPECT_EQ(Shape({kAny, 2}).element_count(), std::nullopt);
  EXPECT_EQ(Shape({kAny, 0}).element_count(), 0);
}

TEST(Shape, OneSpellingMeansTwoThings) {
  EXPECT_EQ(Shape::from_spelling({2, {0, 1}}, ShapeMode::legacy), Shape({kAny, 1}));
  EXPECT_EQ(Shape::from_spelling({2, {0, 1}}, ShapeMode::numpy), Shape({0, 1}));
  EXPECT_EQ(Shape::from_spelling({0, {}}, ShapeMode::legacy), Shape::unknown_rank());
  EXPECT_EQ(Shape::from_spelling({0, {}}, ShapeMode::numpy), Shape(Dims{}));
}

TEST(Shape, RefusesSpellingsThatDoNotExist) {
  EXPECT_REFUSED(Shape(Dims{}).spelled(ShapeMode::legacy), "a scalar has no legacy spelling");
  EXPECT_REFUSED(Shape({0, 1}).spelled(ShapeMode::legacy), "[0, 1] has no legacy spelling");
  EXPECT_REFUSED(Shape::from_spelling({1, {-1}}, ShapeMode::legacy), "no shape in legacy mode");
  EXPECT_REFUSED(Shape::from_spelling({-1, {}}, ShapeMode::legacy), "no shape in legacy mode");
  EXPECT_REFUSED(Shape::from_spelling({1, {-2}}, ShapeMode::numpy), "negative extent -2");
  EXPECT_REFUSED(Shape(Dims(33, 1)), "rank 33 is above the limit of 32");
}

TEST(Shape, Merges) {
  EXPECT_EQ(merge(Shape({kAny, 0, 3}), Shape({2, kAny, 3})), Shape({2, 0, 3}));
  EXPECT_EQ(merge(Shape::unknown_rank(), Shape(Dims{})), Shape(Dims{}));
  EXPECT_REFUSED(merge(Shape({0}), Shape({1})), "differ on axis 0");
  EXPECT_REFUSED(merge(Shape(Dims{}), Shape({1})), "differ in rank");
}

TEST(Shape, Broadcasts) {
  EXPECT_EQ(broadcast(Shape({3, 1}), Shape({0})), Shape({3, 0}));
  EXPECT_EQ(broadcast(Shape({kAny, kAny, kAny}), Shape({1, 0, 5})), Shape({kAny, 0, 5}));
  EXPECT_EQ(broadcast(Shape(Dims{}), Shape::unknown_rank()), Shape::unknown_rank());
  EXPECT_REFUSED(broadcast(Shape({0}), Shape({2})), "extents 0 and 2 differ");
}

TEST(Shape, SizesAreCheckedForOverflow) {
  EXPECT_REFUSED(element_count(Dims{int64_t{1} << 32, int64_t{1} << 31}), "overflows");
  EXPECT_EQ(element_count(Dims{INT64_MAX, INT64_MAX, 0}), 0);
  EXPECT_REFUSED(size_in_bytes(DType::float64, {int64_t{1} << 61}), "overflows");
}

TEST(ShapeRecord, HasFixedBytes) {
  const Bytes zero_by_unknown{'T', 'V', 'S', 1, 2,   0,   0,   0,   0,   0,   0,   0,
                              0,   0,   0,   0, 255, 255, 255, 255, 255, 255, 255, 255};
  EXPECT_EQ(write_shape_record(Shape({0, kAny})), zero_by_unknown);
  EXPECT_EQ(read_shape_record(zero_by_unknown), Shape({0, kAny}));
  EXPECT_REFUSED(read_shape_record(Bytes{'T', 'V', 'S', 2}), "the version at byte 3 is 2");
}

}  // namespace
}  // namespace tensorvet
