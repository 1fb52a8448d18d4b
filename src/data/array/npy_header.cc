#include "data/array/npy_header.h"
#include "io/text.h"

#include <algorithm>
#include <charconv>
#include <set>

namespace singa {
namespace {

/// NumPy's letters for ElementFormat's kinds, in their order.
constexpr std::string_view kNpyKinds = "buif";

ElementFormat ParseDescr(std::string_view descr) {
  std::string_view rest = descr;
  const bool big_endian = rest.starts_with('>');
  if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
  static const std::set<std::string_view> kKnown = {"b1", "u1", "u2", "u4", "u8", "i1",
                                                    "i2", "i4", "i8", "f2", "f4", "f8"};
  Require(kKnown.contains(rest),
          "holds elements of type '{}', but only bool, integers and floats of up to 64 bits can be "
          "read; save array.astype(\"float32\")",
          Excerpt(descr));
  return {static_cast<ElementFormat::Kind>(kNpyKinds.find(rest[0])),
          static_cast<size_t>(rest[1] - '0'), big_endian};
}

/// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }, in any order and spacing.
class NpyDictionary {
 public:
  explicit NpyDictionary(std::string_view text) : rest_(text) {}

  ArrayHeader Parse() {
    ArrayHeader header;
    std::set<std::string_view> seen;
    Expect("{");
    ForItems("}", [&] {
      const std::string_view key = Quoted();
      Check(seen.insert(key).second, "each key once");
      Expect(":");
      if (key == "descr") {
        Require(!Accept("["), "holds records with named fields; save a plain array of numbers");
        header.format = ParseDescr(Quoted());
      } else if (key == "fortran_order") {
        header.column_major = Accept("True");
        Check(header.column_major || Accept("False"), "True or False");
      } else {
        Check(key == "shape", "only descr, fortran_order and shape");
        Expect("(");
        ForItems(")", [&] { header.shape.push_back(Number()); });
      }
    });
    SkipSpace();
    Check(rest_.empty(), "nothing after }");
    Check(seen.size() == 3, "descr, fortran_order and shape");
    return header;
  }

 private:
  static void Check(bool condition, std::string_view expected) {
    Require(condition, "its .npy header is damaged: expected {}", expected);
  }
  void SkipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }
  bool Accept(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void Expect(std::string_view token) { Check(Accept(token), token); }

  template <class Item>
  void ForItems(std::string_view close, const Item& item) {
    while (!Accept(close)) {
      item();
      if (Accept(close)) return;
      Expect(",");
    }
  }
  std::string_view Quoted() {
    const char quote = Accept("\"") ? '"' : '\'';
    if (quote == '\'') Expect("'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    Check(text.size() < rest_.size(), "a closing quote");
    Check(std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }), "plain text");
    rest_.remove_prefix(text.size() + 1);
    return text;
  }
  size_t Number() {
    size_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    Check(error == std::errc(), "a size");
    rest_.remove_prefix(end - rest_.data());
    Accept("L");  // Python 2 wrote it.
    return value;
  }

  std::string_view rest_;
};

}  // namespace

ArrayHeader ReadNpyHeader(ContentReader* reader) {
  const uint64_t major = DecodeUnsigned(reader->Take(1));
  const uint64_t minor = DecodeUnsigned(reader->Take(1));
  Require(major >= 1 && major <= 3 && minor == 0,
          "has .npy version {}.{}, but only 1.0, 2.0 and 3.0 can be read", major, minor);
  const uint64_t length = DecodeUnsigned(reader->Take(major == 1 ? 2 : 4));
  Require(length <= kMaxNpyHeaderBytes, "its .npy header claims {} bytes, but the limit is {}",
          length, kMaxNpyHeaderBytes);
  return NpyDictionary(reader->Take(length)).Parse();
}

std::string MakeNpyHeader(const Shape& shape, DataType type) {
  const ElementFormat format = FormatOf(type);
  std::string sizes;
  for (const size_t size : shape) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 format.size == 1 ? '|' : '<', kNpyKinds[format.kind], format.size,
                                 sizes, shape.size() == 1 ? "," : "");
  const std::string start = std::string(kNpyMagic) + EncodeLittleEndian(1, 2);  // Version 1.0.
  // The elements start at a multiple of 64 bytes.
  text.append(63 - ((start.size() + 2 + text.size()) % 64), ' ');
  text += '\n';
  return start + EncodeLittleEndian(text.size(), 2) + text;
}

}  // namespace singa
