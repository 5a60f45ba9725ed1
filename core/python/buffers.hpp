// Python's integers and buffers, as the core takes them.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "base/words.hpp"
#include "vocabulary/token_set.hpp"

namespace tokendex {

namespace nb = nanobind;

// Nothing unless it has `__index__`. One that is too large gives -1.
std::optional<int64_t> integer_of(nb::handle object);
nb::bytes to_python(WordSpan words);
// The module calls it as it loads. It throws unless NumPy's binary interface is the one it was built for.
void import_numpy();

// Memory that an object lends for as long as this lives.
class Buffer {
 public:
  Buffer(nb::handle object, int flags);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  const Py_buffer* operator->() const { return &view_; }
  [[nodiscard]] ByteSpan bytes() const {
    return {static_cast<const uint8_t*>(view_.buf), static_cast<size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

template <class Value>
std::vector<Value> copy_of(nb::handle object) {
  const Buffer buffer(object, PyBUF_SIMPLE);
  std::vector<Value> values(buffer.bytes().size() / sizeof(Value));
  if (!values.empty()) std::memcpy(values.data(), buffer->buf, values.size() * sizeof(Value));
  return values;
}

// A user's row of int32, or table of them. Its rows may be wider than a mask, and have any strides.
class Bitmask {
 public:
  // With no `rows` it is one row. Raises ValueError if the object will not do.
  Bitmask(nb::handle object, size_t mask_words, std::optional<size_t> rows = std::nullopt);

  // Calls `write` with a mask of so many words, which then stands in the row before zeros. Needs no GIL.
  template <class Write>
  void fill(size_t row, size_t words, Write write) const {
    const Mask whole = in_place(row);
    if (whole.empty()) {
      Words copy(width());
      write(Mask(copy).first(words));
      scatter(row, copy);
    } else {
      write(whole.first(words));
      std::ranges::fill(whole.subspan(words), 0U);
    }
  }

  [[nodiscard]] size_t width() const { return width_; }

 private:
  bool take_plain_array(nb::handle object, size_t mask_words, std::optional<size_t> rows);
  [[nodiscard]] uint8_t* start_of(size_t row) const {
    return start_ + static_cast<Py_ssize_t>(row) * row_stride_;
  }
  [[nodiscard]] Mask in_place(size_t row) const;
  void scatter(size_t row, WordSpan words) const;

  std::unique_ptr<const Buffer> buffer_;
  uint8_t* start_ = nullptr;
  size_t width_ = 0;
  Py_ssize_t row_stride_ = 0;
  Py_ssize_t word_stride_ = 4;
};

}  // namespace tokendex
