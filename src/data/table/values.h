// What each value in the samples of a table stands for.
#pragma once

#include <string>
#include <vector>

#include "data/formats.h"

namespace singa {

/// Tells a layer "columns" where the samples have ids, and where they have at most two different
/// numbers, unless its settings say so already.
void DescribeColumns(const FittedData& data, ColumnsConf* conf);

/// The names of the columns that each predict the target almost perfectly by themselves.
std::vector<std::string> GiveawayColumns(const FittedData& data);

}  // namespace singa
