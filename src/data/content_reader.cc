#include "data/content_reader.h"

#include <zlib.h>

#include <algorithm>
#include <new>

#include "data/deflation.h"
#include "data/host_memory.h"
#include "io/elements.h"

namespace singa {
namespace {

constexpr size_t kBufferBytes = size_t{1} << 16;

void RequireSameSize(uint64_t expected, uint64_t actual, const std::string& claimant,
                     bool unpacked) {
  Require(actual == expected, "is {}: {} needs {} bytes, but there are {}{}",
          actual < expected ? "cut short" : "too long", claimant, expected, actual,
          unpacked ? " when unpacked" : "");
}

}  // namespace

struct ContentReader::Inflater {
  Inflater() {
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();  // 16: gzip.
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  size_t Read(const ByteSource& source, char* out, size_t count) {
    size_t done = 0;
    while (done < count) {
      if (stream.avail_in == 0) {
        input = source.Read(offset, std::min<uint64_t>(kBufferBytes, source.size() - offset));
        offset += input.size();
        stream.next_in = reinterpret_cast<Bytef*>(input.data());
        stream.avail_in = static_cast<uInt>(input.size());
      }
      if (at_member_end) {  // Joined gzip files are one.
        if (stream.avail_in == 0) break;
        inflateReset(&stream);
      }
      const auto room = static_cast<uInt>(std::min<size_t>(count - done, size_t{1} << 30));
      stream.next_out = reinterpret_cast<Bytef*>(out + done);
      stream.avail_out = room;
      const int status = inflate(&stream, Z_NO_FLUSH);
      done += room - stream.avail_out;
      at_member_end = status == Z_STREAM_END;
      if (status == Z_BUF_ERROR) break;  // The file ends early.
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      Require(status == Z_OK || at_member_end, "its gzip data is damaged: {}",
              stream.msg != nullptr ? stream.msg : zError(status));
    }
    return done;
  }

  z_stream stream{};
  std::string input;
  uint64_t offset = 0;
  bool at_member_end = false;
};

ContentReader::ContentReader(const ByteSource& source) : source_(source) {
  if (source.size() >= 2 && source.Read(0, 2) == "\x1f\x8b") {
    inflater_ = std::make_unique<Inflater>();
  }
}

ContentReader::~ContentReader() = default;

size_t ContentReader::Read(char* out, size_t count) {
  if (inflater_) {
    count = inflater_->Read(source_, out, count);
    const uint64_t packed = inflater_->offset - inflater_->stream.avail_in;
    Require(sized_ || position_ + count <= std::max(kUnwatchedGzipBytes, kMaxGzipRatio * packed),
            "its gzip data unpacks to over {} times its size, the limit; if it is sound, unpack it "
            "with gunzip",
            kMaxGzipRatio);
  } else {
    count = std::min<uint64_t>(count, source_.size() - position_);
    source_.Read(position_, out, count);
  }
  position_ += count;
  return count;
}

std::string ContentReader::Take(size_t count) {
  std::string bytes(count, '\0');
  const uint64_t end = position_ + count;
  Read(bytes.data(), count);
  RequireSameSize(end, position_, "its header", inflater_ != nullptr);
  return bytes;
}

void ContentReader::RequirePossibleSize(uint64_t size, const std::string& claimant) const {
  if (!inflater_) RequireSameSize(size, source_.size(), claimant, false);
  Require(size / kMaxDeflation <= source_.size(),
          "is cut short: {} needs {} bytes, but gzip data of {} cannot hold that many", claimant,
          size, source_.size());
}

void ContentReader::RequireSize(uint64_t size, const std::string& claimant) {
  RequirePossibleSize(size, claimant);
  sized_ = true;
  // Gzip ends in the low 32 bits of the size. Where these agree, as they do for nearly all sound
  // files, it need not be unpacked an extra time to count.
  if (!inflater_ ||
      DecodeUnsigned(source_.Read(source_.size() - 4, 4)) == static_cast<uint32_t>(size)) {
    return;
  }
  ContentReader counter(source_);
  counter.sized_ = true;
  counter.RequireEnd(size, claimant);
}

void ContentReader::RequireEnd(uint64_t size, const std::string& claimant) {
  std::string rest(kBufferBytes, '\0');
  while (Read(rest.data(), rest.size()) == rest.size()) {
    Require(position_ <= size, "is too long: {} needs {} bytes, but there are at least {}",
            claimant, size, position_);
  }
  RequireSameSize(size, position_, claimant, inflater_ != nullptr);
  Require(!inflater_ || inflater_->at_member_end, "is cut short: its gzip checksum is missing");
}

std::string StartOfContent(const ByteSource& source, size_t count) {
  std::string start(count, '\0');
  start.resize(ContentReader(source).Read(start.data(), count));
  return start;
}

std::string WholeContent(const ByteSource& source) {
  constexpr const char* kRemedy = "save a part of its rows, or allow more memory";
  RequireHostMemory(static_cast<double>(source.size()), "its text", kRemedy);
  ContentReader reader(source);
  std::string bytes;
  bytes.reserve(source.size());
  GrowthGuard guard(kRemedy);
  std::string piece(kBufferBytes, '\0');
  while (const size_t count = reader.Read(piece.data(), piece.size())) {
    if (bytes.size() + count > source.size()) guard.Check(bytes.size());
    bytes.append(piece, 0, count);
  }
  reader.RequireEnd(bytes.size(), "its text");
  return bytes;
}

}  // namespace singa
