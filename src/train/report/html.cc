#include "train/report/html.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>

#include "io/safetensors.h"
#include "train/report/grouped.h"
#include "train/report/style.h"

namespace singa::html {
namespace {

constexpr const char* kNoValue = "–";

std::string WithoutMiddle(const std::string& utf8, size_t limit) {
  std::vector<size_t> starts;
  for (size_t i = 0; i < utf8.size(); ++i) {
    if ((static_cast<uint8_t>(utf8[i]) & 0xC0U) != 0x80) starts.push_back(i);
  }
  if (starts.size() <= limit) return utf8;
  return utf8.substr(0, starts[limit / 2]) + "…" +
         utf8.substr(starts[starts.size() - (limit - 1) / 2]);
}

std::string TableRow(const Cells& cells, std::string_view tag, size_t text_columns) {
  std::string row = "<tr>";
  for (size_t i = 0; i < cells.size(); ++i) {
    row += fmt::format("<{0}{1}>{2}</{0}>", tag, i < text_columns ? " class=text" : "", cells[i]);
  }
  return row + "</tr>\n";
}

}  // namespace

std::string Escape(std::string_view text, size_t limit) {
  std::string escaped;
  for (const char c : WithoutMiddle(TensorName(std::string(text)), limit)) {
    const auto byte = static_cast<uint8_t>(c);
    if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      escaped += fmt::format("&#{};", byte);
    } else if (byte < ' ' || byte == 0x7F) {
      escaped += fmt::format("\\x{:02x}", byte);
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::string Number(double value) {
  if (std::isnan(value)) return kNoValue;
  const double size = std::abs(value);
  const std::string digits =
      size >= 999.95 && size < 1e9 ? Grouped(size) : fmt::format("{:.4g}", size);
  return value < 0 ? "−" + digits : digits;
}

std::string Percent(double share, int decimals) {
  return std::isfinite(share) ? fmt::format("{:.{}f}%", 100 * share, decimals) : kNoValue;
}

std::string OutOfOne(double value) {
  if (!(std::abs(value) < 10)) return Number(value);
  return fmt::format("{}{:.4f}", value <= -0.00005 ? "−" : "", std::abs(value));
}

std::string Count(size_t count, std::string_view noun) {
  const char* plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", Grouped(count), noun, count == 1 ? "" : plural);
}

std::string Bar(double share) {
  if (std::isnan(share)) return kNoValue;
  return fmt::format(R"(<i class=bar style="--share:{0}"></i><span class=share>{0}</span>)",
                     Percent(share));
}

std::string LongBar(double share, std::string_view figure) {
  return fmt::format(R"(<i class="bar long" style="--share:{}"></i>{})", Percent(share), figure);
}

std::string Table(const Cells& head, const std::vector<Cells>& rows, size_t text_columns,
                  const Cells& foot) {
  std::string table = "<div class=scroll><table class=list><thead>" +
                      TableRow(head, "th", text_columns) + "</thead><tbody>";
  for (const Cells& row : rows) table += TableRow(row, "td", text_columns);
  table += "</tbody>";
  if (!foot.empty()) table += "<tfoot>" + TableRow(foot, "td", text_columns) + "</tfoot>";
  return table + "</table></div>";
}

std::string Card(std::string_view title, std::string_view note, std::string_view body) {
  return fmt::format("<div class=card><h3>{}</h3><p class=note>{}</p>\n{}</div>\n", title, note,
                     body);
}

std::string Row(std::string_view cards) { return fmt::format("<div class=row>{}</div>\n", cards); }

std::string Section(std::string_view title, std::string_view body) {
  return fmt::format("<section><h2>{}</h2>\n{}</section>\n", title, body);
}

std::string Page(std::string_view title, std::string_view body, bool refreshes) {
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
{}<title>{}</title>
<style>{}</style>
</head>
<body><main>
{}</main></body>
</html>
)",
      refreshes ? kRefresh : "", title, kStyle, body);
}

}  // namespace singa::html
