// Einstein's notation, as a chain of batched matrix products.
#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <string>

#include "core/tensor/dispatch.h"
#include "core/tensor/promotion.h"

namespace singa {
namespace {

/// A tensor with a letter for each axis. The axes of an ellipsis get digits, counted from the last.
struct Term {
  /// The labels that are, or are not, among `others`.
  std::string Labels(const std::string& others, bool among) const {
    std::string chosen = labels;
    std::erase_if(chosen,
                  [&](char label) { return (others.find(label) != std::string::npos) != among; });
    return chosen;
  }
  std::vector<size_t> AxesOf(const std::string& some) const {
    std::vector<size_t> axes;
    for (const char label : some) axes.push_back(labels.find(label));
    return axes;
  }
  Shape SizesOf(const std::string& some) const {
    Shape sizes = AxesOf(some);
    for (size_t& size : sizes) size = values.shape(size);
    return sizes;
  }
  /// With the labels of each group joined into one axis.
  Tensor Grouped(const std::string& a, const std::string& b, const std::string& c) const {
    return Reshape(Transpose(values, AxesOf(a + b + c)),
                   {Product(SizesOf(a)), Product(SizesOf(b)), Product(SizesOf(c))});
  }
  /// Summed over all labels but these.
  Term Keeping(const std::string& kept) const {
    const std::string summed = Labels(kept, false);
    return summed.empty() ? *this : Term{Sum(values, AxesOf(summed)), Labels(kept, true)};
  }

  Tensor values;
  std::string labels;
};

std::string EllipsisLabels(size_t count) {
  std::string digits;
  while (count-- > 0) digits += static_cast<char>('0' + count);
  return digits;
}

// `expand` gives the number of an ellipsis's axes from that of the letters.
std::string ReadLabels(std::string text, const std::function<size_t(size_t)>& expand) {
  const size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  for (const char letter : text)
    Require(std::isalpha(static_cast<unsigned char>(letter)) != 0,
            "a label must be a letter, got '{}'", letter);
  if (dots != std::string::npos) text.insert(dots, EllipsisLabels(expand(text.size())));
  return text;
}

std::vector<Term> ReadTerms(const std::string& text, const std::vector<Tensor>& operands) {
  const size_t count = std::ranges::count(text, ',') + 1;
  Require(count == operands.size(), "the equation has {} operands, got {}", count, operands.size());
  std::vector<Term> terms;
  for (size_t begin = 0; const Tensor& x : operands) {
    const size_t end = std::min(text.find(',', begin), text.size());
    const std::string own = text.substr(begin, end - begin);
    begin = end + 1;
    Term& term = terms.emplace_back(Term{x, ReadLabels(own, [&](size_t letters) {
                                           return x.nDim() - std::min(letters, x.nDim());
                                         })});
    Require(term.labels.size() == x.nDim(), "\"{}\" does not fit the shape {}", own, x.shape());
  }
  return terms;
}

// Without "->": the axes of an ellipsis, then the letters that occur once, in alphabetical order.
std::string OutputLabels(const std::optional<std::string>& given, const std::vector<Term>& terms) {
  std::map<char, size_t> uses;
  for (const Term& term : terms) {
    for (const char label : term.labels) ++uses[label];
  }
  const size_t dotted =
      std::ranges::count_if(uses, [](const auto& use) { return use.first <= '9'; });
  std::string labels =
      given ? ReadLabels(*given, [&](size_t) { return dotted; }) : EllipsisLabels(dotted);
  for (const auto& [label, count] : uses) {
    if (!given && label > '9' && count == 1) labels += label;
  }
  for (const char label : labels) {
    Require(uses.contains(label), "the output's label '{}' is in no operand", label);
    Require(std::ranges::count(labels, label) == 1, "the output has the label '{}' twice", label);
  }
  return labels;
}

// Leaves each label at most once in a term, and there with the size that it has in all terms.
void Simplify(std::vector<Term>& terms) {
  std::map<char, size_t> sizes;
  for (Term& term : terms) {
    for (size_t axis = 0; axis < term.labels.size();) {
      const char label = term.labels[axis];
      const size_t size = term.values.shape(axis);
      const size_t again = term.labels.find(label, axis + 1);
      const size_t other = again != std::string::npos ? term.values.shape(again)
                                                      : sizes.try_emplace(label, 1).first->second;
      Require(size == other || (again == std::string::npos && (size == 1 || other == 1)),
              "{} has the sizes {} and {}",
              label <= '9' ? "an axis of the ellipsis" : fmt::format("the label '{}'", label),
              other, size);
      if (again == std::string::npos) {
        if (size != 1) sizes[label] = size;
        ++axis;
        continue;
      }
      term.values = Diagonal(term.values, static_cast<int64_t>(axis), static_cast<int64_t>(again));
      term.labels.erase(again, 1).erase(axis, 1) += label;
    }
  }
  for (Term& term : terms) {
    for (size_t axis = term.labels.size(); axis-- > 0;) {
      if (term.values.shape(axis) == sizes[term.labels[axis]]) continue;
      term.values = Squeeze(term.values, axis);
      term.labels.erase(axis, 1);
    }
  }
}

// The product of two terms, summed over all labels that are not `needed` later.
Term Contract(const Term& first, const Term& second, const std::string& needed) {
  const Term a = first.Keeping(needed + second.labels);
  const Term b = second.Keeping(needed + first.labels);
  const Term shared = {{}, a.Labels(b.labels, true)};
  const std::string batch = shared.Labels(needed, true);
  const std::string summed = shared.Labels(needed, false);
  const std::string rows = a.Labels(b.labels, false);
  const std::string columns = b.Labels(a.labels, false);
  Shape shape = a.SizesOf(batch + rows);
  for (const size_t size : b.SizesOf(columns)) shape.push_back(size);
  const Tensor left = a.Grouped(batch, rows, summed);
  const Tensor right = b.Grouped(batch, summed, columns);
  const Tensor product =
      summed.empty() ? MapPromoted(MapOp::kMultiply, left, right) : MatMul(left, right);
  return {Reshape(product, shape), batch + rows + columns};
}

}  // namespace

Tensor Einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  return At(fmt::format("Einsum \"{}\"", equation), [&] {
    std::string text(equation);
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::vector<Term> terms = ReadTerms(text.substr(0, arrow), Promoted(operands));
    const std::string output = OutputLabels(
        arrow == std::string::npos ? std::nullopt : std::optional(text.substr(arrow + 2)), terms);
    Simplify(terms);
    Term product = terms[0];
    for (size_t next = 1; next < terms.size(); ++next) {
      std::string needed = output;
      for (size_t later = next + 1; later < terms.size(); ++later) needed += terms[later].labels;
      product = Contract(product, terms[next], needed);
    }
    product = product.Keeping(output);
    return Transpose(product.values, product.AxesOf(output));
  });
}

}  // namespace singa
