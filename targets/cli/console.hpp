#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

// Results go to standard output. Progress, notes and errors go to standard error.

namespace tensorvet::cli {

// Text that is already printable.
void print(std::string_view text);

// Any text, as whole lines.
void say(std::string_view text);

// One line that is rewritten on a terminal; in a log, a plain line now and then.
void show_progress(double seconds, std::string_view text);

bool output_is_a_terminal();

enum class Colour : uint8_t { red = 31, green = 32, yellow = 33 };

// For standard output. It is plain unless that is a terminal and NO_COLOR is unset or empty.
std::string coloured(std::string_view text, Colour colour);

// Each letter of `alignment` is l or r, for one column. The cells are made printable.
std::string table(const std::vector<Strings>& rows, std::string_view alignment);

}  // namespace tensorvet::cli
