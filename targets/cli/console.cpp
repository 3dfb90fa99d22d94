#include "targets/cli/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "triage/explain.hpp"

namespace tensorvet::cli {
namespace {

constexpr double kSecondsBetweenLogLines = 10;
constexpr std::string_view kClearLine = "\r\x1b[K";

bool progress_is_showing = false;

void write_to(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

void clear_progress() {
  if (progress_is_showing) write_to(stderr, kClearLine);
  progress_is_showing = false;
}

bool allows_escapes() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value == nullptr ? "" : value);
  };
  return variable("TERM") != "dumb" && variable("NO_COLOR").empty();
}

// Zero unless standard error is a terminal that can rewrite a line.
size_t terminal_width() {
  winsize size{};
  if (!allows_escapes() || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col == 0 ? 80 : size.ws_col;
}

size_t code_points(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

void print(std::string_view text) {
  clear_progress();
  write_to(stdout, text);
}

void say(std::string_view text) {
  clear_progress();
  write_to(stderr, indented(text, ""));
}

void show_progress(double seconds, std::string_view text) {
  static double next_log_line = kSecondsBetweenLogLines;
  const std::string line = formatted("{:.0f} s: {}", seconds, text);
  if (const size_t width = terminal_width(); width > 0) {
    write_to(stderr, formatted("{}{}", kClearLine, line.substr(0, width - 1)));
    progress_is_showing = true;
  } else if (seconds >= next_log_line) {
    say(line);
    next_log_line = seconds + kSecondsBetweenLogLines;
  }
}

bool output_is_a_terminal() { return isatty(STDOUT_FILENO) == 1; }

std::string coloured(std::string_view text, Colour colour) {
  if (!output_is_a_terminal() || !allows_escapes()) return std::string(text);
  return formatted("\x1b[1;{}m{}\x1b[0m", static_cast<int>(colour), text);
}

std::string table(const std::vector<Strings>& rows, std::string_view alignment) {
  // One very long name must not pad every row.
  constexpr size_t kWidestColumn = 72;
  std::vector<size_t> widths(alignment.size());
  for (const Strings& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(code_points(printable(row[i])), kWidestColumn));
    }
  }
  std::string text;
  for (const Strings& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - std::min(widths[i], code_points(cell)), ' ');
      line += alignment[i] == 'r' ? padding + cell : cell + padding;
      line += "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace tensorvet::cli
