// The pieces of the page. All results and arguments are HTML, but for those named `text`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace singa::html {

/// Any bytes as text for an element or a quoted attribute. Of more than `limit` characters, the
/// middle is left out.
std::string Escape(std::string_view text, size_t limit = 60);

/// Four significant digits, or all before the point up to a billion. NaN gives a dash.
std::string Number(double value);
/// "93.5%" for 0.935. NaN gives a dash.
std::string Percent(double share, int decimals = 1);
/// "0.9350", for a metric whose best value is 1.
std::string OutOfOne(double value);
/// "1 sample", "1,200 samples"
std::string Count(size_t count, std::string_view noun);
/// A percentage with a bar of that length.
std::string Bar(double share);
/// A bar of that share of the full length, and a figure after it.
std::string LongBar(double share, std::string_view figure);

using Cells = std::vector<std::string>;
/// The first `text_columns` are set to the left, and the others to the right.
std::string Table(const Cells& head, const std::vector<Cells>& rows, size_t text_columns,
                  const Cells& foot = {});
std::string Card(std::string_view title, std::string_view note, std::string_view body);
/// Cards side by side, as far as there is room.
std::string Row(std::string_view cards);
std::string Section(std::string_view title, std::string_view body);

/// Has a page load itself again now and then.
inline constexpr std::string_view kRefresh = "<meta http-equiv=\"refresh\" content=\"10\">\n";

/// The whole document. It may load nothing and run nothing.
std::string Page(std::string_view title, std::string_view body, bool refreshes);

}  // namespace singa::html
