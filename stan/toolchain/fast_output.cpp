// CmdStan writes each draw through iostreams, and so through printf's arbitrary-precision
// arithmetic, which costs a small model as much as a gradient does. This writes the same text.

#include <algorithm>
#include <charconv>
#include <ios>
#include <locale>

namespace {

struct ToChars : std::num_put<char> {
  iter_type do_put(iter_type out, std::ios_base& stream, char fill, double value) const override {
    using ios = std::ios_base;
    constexpr auto special = ios::floatfield | ios::showpoint | ios::showpos | ios::uppercase;
    if (!(stream.flags() & special) && stream.width() == 0) {
      char text[32];
      const auto [end, error] = std::to_chars(text, text + sizeof text, value,
                                              std::chars_format::general, stream.precision());
      if (error == std::errc()) return std::copy(text, end, out);
    }
    return std::num_put<char>::do_put(out, stream, fill, value);
  }
};

const std::locale previous = std::locale::global(std::locale(std::locale::classic(), new ToChars));

}  // namespace
