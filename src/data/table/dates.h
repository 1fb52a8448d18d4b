// From cells of text to dates, and from dates to the numbers that a net gets.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/table/cell.h"
#include "data/table/table.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

struct Moment {
  /// Since the start of 1970, by the clock that the cell shows. A time alone counts from midnight.
  /// NaN where there is none.
  double days = std::numeric_limits<double>::quiet_NaN();
  bool has_date = false;
  /// The minutes by which that clock is ahead of UTC, if the cell says.
  std::optional<int> offset = {};
};

/// `order` is "dmy", "mdy" or "ymd", and is for dates such as 01/02/24 alone.
std::optional<Moment> ParseMoment(std::string_view cell, std::string_view order);
/// Whether a cell that is not empty would be taken for a date or a time, in any order.
bool IsMoment(std::string_view cell);

/// The order of day, month and year in these columns: `preferred` if that suits all their dates, or
/// else the only one that does. Empty if no date needs one. Doubt is an error. Warnings start with
/// `place`.
std::string DateOrderOf(const Table& table, const std::vector<size_t>& columns,
                        const MissingWords& missing, const std::string& preferred,
                        const std::string& place);

/// A column's moments. Any word that is no missing value is an error. Either all
/// cells have a date or none has; `has_dates` says which, or receives that.
std::vector<Moment> ReadMoments(const Table& table, const TextColumn& column,
                                std::string_view order, const MissingWords& missing,
                                std::optional<bool>* has_dates);

/// NaN gives NaN. `since` is the row's date in the part's other column, if it has one.
double PartOf(const TableLayout::DatePart& part, const Moment& moment, const Moment& since);

/// Warns if the moments are in another time zone than the column's training rows.
void CheckTimeZone(const TableLayout::Column& column, const std::vector<Moment>& moments,
                   const Table& table, const TextColumn& cells, const std::string& place);

}  // namespace singa
