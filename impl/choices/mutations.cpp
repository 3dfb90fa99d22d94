#include "choices/mutations.hpp"

#include <algorithm>
#include <array>

namespace tensorvet {
namespace {

constexpr uint64_t kLongestMenu = 32;
constexpr int64_t kShortExtent = 6;
constexpr int64_t kLongExtent = 128;
constexpr int64_t kLongestTwin = 2048;
constexpr double kRoomyVolume = 1 << 20;
constexpr int kLargestTileBits = 10;
constexpr int kLongestAxisBits = 17;
constexpr int64_t kLargestExtent = int64_t{1} << 31;

bool is_an_extent(const Reply& reply) { return reply.prompt.about == About::size; }

// Zero if it is to be drawn anew.
int64_t extent_in(const Reply& reply) { return std::min(reply.number.value_or(0), kLargestExtent); }

int64_t between(int64_t low, int64_t high, Random& random) {
  return low + static_cast<int64_t>(random.upto(high - low));
}

// The end if there is none.
template <class Replies, class Suits>
auto any_reply(Replies& survey, Random& random, Suits suits) {
  const auto count = std::ranges::count_if(survey, suits);
  int64_t skipped = count == 0 ? 0 : between(0, count - 1, random);
  return std::ranges::find_if(survey, [&](const Reply& it) { return suits(it) && skipped-- == 0; });
}

// Each doubling is a little more than half as likely, so that all lengths take about as much time.
int64_t any_tile(Random& random) {
  int bits = 3;
  while (bits < kLongestAxisBits && random.upto(99) < 56) ++bits;
  return int64_t{1} << bits;
}

// A rare one is as likely as any.
void to_another_option(Reply& reply, Random& random) {
  const Ruler& ruler = reply.prompt.ruler;
  const uint64_t given = ruler.answer_for(reply.number.value_or(0));
  reply.number = ruler.number_of((given + 1 + random.upto(reply.max - 1)) % (reply.max + 1));
}

// Otherwise a long axis would not fit the case's budget.
void make_room_for(const Reply& extent, Survey& survey, Random& random) {
  if (extent_in(extent) <= kLongExtent || random.upto(2) == 0) return;
  for (Reply& other : survey) {
    if (is_an_extent(other) && &other != &extent)
      other.number = std::min(extent_in(other), between(1, 4, random));
  }
}

// A guess at how an answer led to a compared value.
struct Guess {
  enum class Form : uint8_t {
    multiple,  // Such as a count of elements or of bytes, or the very number.
    tiles,     // A count of tiles of `tile`.
    offset,    // Such as a remainder.
  };

  Reply* reply;
  Form form;
  uint64_t weight;
  int64_t tile = 1;
};

std::vector<Guess> guesses_at(Survey& survey, int64_t value, int64_t wanted, Random& random) {
  using enum Guess::Form;
  std::vector<Guess> guesses;
  for (Reply& reply : survey) {
    if (!is_an_extent(reply)) {
      // An attribute, say. A small one matches too often to mean anything.
      if (reply.number == value && value > 2 && reply.prompt.ruler.answer_for(wanted) <= reply.max)
        guesses.push_back({&reply, offset, 2});
      continue;
    }
    const int64_t extent = extent_in(reply);
    if (extent <= 0) continue;
    // Any search meets a short extent, though seldom beside a rare one.
    if (extent == value && wanted > 0 && wanted <= kShortExtent)
      guesses.push_back({&reply, offset, 1});
    if (extent > value && extent + wanted - value > kShortExtent)
      guesses.push_back({&reply, offset, value < 0 ? 24U : wanted < value ? 6U : 2U});
    if (value <= 0 || wanted <= kShortExtent) continue;
    if (value % extent == 0)
      guesses.push_back({&reply, multiple, value == extent ? 64U : extent > 1 ? 12U : 2U});
    const int64_t tile = int64_t{2} << random.upto(kLargestTileBits - 1);
    for (int64_t size = 2; size <= 1 << kLargestTileBits; size *= 2) {
      // A short axis is one tile of any size.
      if ((extent + size - 1) / size == value ? value > 1 || size == tile : extent / size == value)
        guesses.push_back({&reply, tiles, value > 1 ? 8U : 2U, size});
    }
  }
  return guesses;
}

// Beyond `least`, with the divisors or the low bits that earlier conditions may have needed.
int64_t grown(int64_t extent, int64_t least, Random& random) {
  const int64_t step = std::array<int64_t, 4>{1, extent, extent, 256}[random.upto(3)];
  return extent + (least - extent + step - 1) / step * step;
}

void follow(const Guess& guess, Survey& survey, const Aim& aim, Random& random) {
  const auto [value, wanted, may_exceed] = aim;
  Reply& reply = *guess.reply;
  const int64_t before = extent_in(reply);
  if (guess.form == Guess::Form::offset) {
    reply.number = before + wanted - value;
  } else if (guess.form == Guess::Form::tiles) {
    reply.number = wanted * guess.tile;
  } else {
    int64_t factor = value / before;
    for (Reply& other : survey) {
      const int64_t extent = extent_in(other);
      if (wanted % factor == 0) break;
      if (!is_an_extent(other) || &other == &reply || extent < 2 || factor % extent != 0) continue;
      factor /= extent;
      other.number = 1;
    }
    reply.number = (wanted + factor - 1) / factor;
    if (may_exceed && extent_in(reply) > before)
      reply.number = grown(before, extent_in(reply), random);
    if (factor > 1) return;
  }
  // An earlier condition may have needed two extents to be equal.
  const auto twin = std::ranges::find_if(survey, [&](const Reply& it) {
    return is_an_extent(it) && &it != &reply && extent_in(it) == before && before > 1;
  });
  if (twin != survey.end() && extent_in(reply) <= kLongestTwin && random.upto(1) == 0) {
    twin->number = reply.number;
  } else if (volume_of(survey) > kRoomyVolume || random.upto(3) == 0) {
    // It is seldom done, since the other extents may be what has led here.
    make_room_for(reply, survey, random);
  }
}

}  // namespace

double volume_of(const Survey& survey) {
  double volume = 1;
  for (const Reply& reply : survey)
    volume *= is_an_extent(reply) ? std::max<double>(extent_in(reply), 1) : 1;
  return volume;
}

void change_an_answer(Survey& survey, Random& random) {
  const auto reply =
      any_reply(survey, random, [](const Reply& it) { return it.max > 0 && !is_an_extent(it); });
  if (reply == survey.end()) return;
  const Ruler& ruler = reply->prompt.ruler;
  const uint64_t given = ruler.answer_for(reply->number.value_or(0));
  const uint64_t way = random.upto(5);
  if (way < 2 || (way < 4 && reply->max >= kLongestMenu)) {
    reply->number.reset();
  } else if (reply->max < kLongestMenu) {
    to_another_option(*reply, random);
  } else {
    const std::array<uint64_t, 4> near{0, given - 1, given + 1, reply->max};
    reply->number = ruler.number_of(near[random.upto(near.size() - 1)]);
  }
}

void change_a_dtype(Survey& survey, Random& random) {
  const auto reply = any_reply(
      survey, random, [](const Reply& it) { return it.max > 0 && it.prompt.about == About::type; });
  if (reply == survey.end()) return change_an_answer(survey, random);
  to_another_option(*reply, random);
}

void move_an_extent(Survey& survey, Random& random) {
  const auto reply = any_reply(survey, random, is_an_extent);
  if (reply == survey.end()) return change_an_answer(survey, random);
  const int64_t near = between(-1, 1, random);
  const auto moved = [&]() -> int64_t {
    switch (random.upto(9)) {
      case 0:
      case 1:
      case 2: return between(0, kShortExtent, random);
      case 3: return extent_in(*reply) + near;
      case 4: return extent_in(*any_reply(survey, random, is_an_extent));
      case 5: return between(1, 2 * any_tile(random), random);
      case 6: return any_tile(random) / 2 * (3 + 2 * between(0, 2, random)) + near;
      default: return any_tile(random) + near;
    }
  };
  reply->number = std::max<int64_t>(moved(), 0);
  make_room_for(*reply, survey, random);
}

void splice(Survey& survey, const Survey& other, Random& random) {
  if (survey.empty()) return;
  const auto mine = survey.begin() + between(0, std::ssize(survey) - 1, random);
  const auto is_alike = [name = mine->prompt.name](const Reply& it) {
    return it.prompt.name == name;
  };
  const auto end_of_mine = std::find_if(mine + 1, survey.end(), is_alike);
  const auto theirs = any_reply(other, random, is_alike);
  const uint64_t way = random.upto(theirs == other.end() ? 1 : 3);
  if (way == 0) {
    survey.erase(mine, end_of_mine);
  } else if (way == 1) {
    const Survey step(mine, end_of_mine);
    survey.insert(mine, step.begin(), step.end());
  } else if (way == 2) {
    survey.insert(mine, theirs, std::find_if(theirs + 1, other.end(), is_alike));
  } else {
    survey.erase(mine, survey.end());
    survey.insert(survey.end(), theirs, other.end());
  }
}

bool aim_at(Survey& survey, const Aim& aim, Random& random) {
  const std::vector<Guess> guesses = guesses_at(survey, aim.value, aim.wanted, random);
  uint64_t total = 0;
  for (const Guess& guess : guesses) total += guess.weight;
  if (total == 0) return false;
  auto guess = guesses.begin();
  for (uint64_t ticket = random.upto(total - 1); ticket >= guess->weight; ++guess)
    ticket -= guess->weight;
  follow(*guess, survey, aim, random);
  return true;
}

}  // namespace tensorvet
