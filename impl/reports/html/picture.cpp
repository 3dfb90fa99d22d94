#include <algorithm>
#include <array>

#include "reports/html/parts.hpp"

namespace tensorvet {
namespace {

constexpr size_t kCellPixels = 14;
constexpr size_t kMostHeightPixels = 280;  // So that the last row is in sight with the first.

struct MarkStyle {
  std::string_view style;
  std::string_view name;
};

// In the order of Picture::kMarks.
constexpr std::array<MarkStyle, 4> kMarkStyles{{{"passed", "right"},
                                                {"unsupported", "undetermined"},
                                                {"convention", "off a convention"},
                                                {"failed", "wrong"}}};

const MarkStyle& style_of(char mark) {
  return kMarkStyles[std::min(Picture::kMarks.find(mark), kMarkStyles.size() - 1)];
}

std::string values_html(const Picture& picture) {
  std::string html = "<table>";
  size_t at = 0;
  for (const std::string& row : picture.rows) {
    html += "<tr>";
    for (const char mark : row) {
      const std::string& actual = picture.actual.at(at);
      const std::string& expected = picture.expected.at(at++);
      const bool differs = mark == Picture::kMarks[2] || mark == Picture::kMarks[3];
      html +=
          formatted(R"(<td class="{}">{}{}</td>)", style_of(mark).style, as_markup_text(actual),
                    differs ? formatted("<small>for {}</small>", as_markup_text(expected)) : "");
    }
    html += "</tr>";
  }
  return html + "</table>";
}

std::string blocks_html(const Picture& picture) {
  std::string cells;
  size_t width = 0;
  for (size_t y = 0; y < picture.rows.size(); ++y) {
    width = picture.rows[y].size();
    for (size_t x = 0; x < width; ++x) {
      cells += formatted(R"(<rect class="{}" x="{}" y="{}" width=".9" height=".9"/>)",
                         style_of(picture.rows[y][x]).style, x, y);
    }
  }
  const size_t height = picture.rows.size();
  return formatted(
      R"(<svg role="img" aria-label="The wrong elements" viewBox="0 0 {} {}" preserveAspectRatio="none" width="{}" height="{}">{}</svg>)",
      width, height, width * kCellPixels, std::min(height * kCellPixels, kMostHeightPixels), cells);
}

}  // namespace

std::string picture_html(const Picture& picture) {
  std::string caption =
      formatted("{}, of shape {}", as_markup_text(picture.name), bracketed(picture.dims));
  if (picture.dims.size() > 2) caption += ", with its last axis across";
  if (picture.block_height > 1 || picture.block_width > 1) {
    caption += formatted("; a cell is the worst of {} × {} elements", picture.block_height,
                         picture.block_width);
  }
  const std::string marks = joined(picture.rows, "");
  for (const char mark : Picture::kMarks) {
    if (marks.find(mark) == std::string::npos) continue;
    caption +=
        formatted(R"( <span class="key {}">{}</span>)", style_of(mark).style, style_of(mark).name);
  }
  return formatted(
      "<figure class=\"picture\"><div "
      "class=\"scroll\">{}</div><figcaption>{}</figcaption></figure>\n",
      picture.actual.empty() ? blocks_html(picture) : values_html(picture), caption);
}

}  // namespace tensorvet
