#include <algorithm>
#include <cmath>

#include "reports/html/parts.hpp"

namespace tensorvet {
namespace {

constexpr double kLeft = 48;
constexpr double kWidth = 900;
constexpr double kWidestBar = 32;
constexpr double kTop = 10;
constexpr int kDecades = 9;  // From 10 down.
constexpr double kDecadePixels = 26;

double height_of(double error) {
  return kTop + kDecadePixels * std::clamp<double>(1 - std::log10(error), 0, kDecades);
}

std::string plot_of(const Drift& drift) {
  std::string svg = formatted(R"(<svg class="drift" role="img" viewBox="0 0 {} {}">)",
                              kLeft + kWidth, height_of(0) + kTop);
  for (int power = 1; power >= 1 - kDecades; --power) {
    svg += formatted(
        R"(<line x1="{0}" x2="{1}" y1="{2}" y2="{2}"/><text x="{3}" y="{2}" dy="4" text-anchor="end">{4:g}</text>)",
        kLeft, kLeft + kWidth, height_of(std::pow(10, power)), kLeft - 6, std::pow(10, power));
  }
  const double pitch = kWidth / static_cast<double>(drift.nodes.size());
  const double width = std::clamp(0.8 * pitch, 1.0, kWidestBar);
  std::string points;
  double x = kLeft;
  for (const NodeDrift& it : drift.nodes) {
    if (it.added > 0) {
      svg += formatted(
          R"(<rect{} x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{} adds {:.3g}</title></rect>)",
          it.cause.empty() ? "" : R"( class="failed")", x, height_of(it.added), width,
          height_of(0) - height_of(it.added), as_markup_text(it.node), it.added);
    }
    // Shapes and masks have no error, and would make a comb of the line.
    if (it.error > 0) points += formatted("{:.1f},{:.1f} ", x + width / 2, height_of(it.error));
    x += pitch;
  }
  return svg + formatted(R"(<polyline points="{}"/></svg>)", points);
}

}  // namespace

std::string drift_html(const Drift& drift) {
  return formatted(
      "<h2>Error along the model</h2>\n<figure>{}\n<figcaption>The original's nodes, in order. A "
      "bar is the error "
      "that a node adds, in red after an overflow or a saturation. The line is the error so "
      "far.</figcaption></figure>\n"
      "<pre>{}</pre>\n",
      plot_of(drift), as_markup_text(drift_text(drift)));
}

}  // namespace tensorvet
