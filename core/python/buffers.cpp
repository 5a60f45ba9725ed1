#include "python/buffers.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/ndarrayobject.h>

#include <string>
#include <string_view>

namespace tokendex {
namespace {

[[noreturn]] void refuse(nb::handle object) {
  const nb::str message("A {} cannot be filled here. Pass a NumPy int32 array.");
  throw nb::value_error(message.format(object.type().attr("__name__")).c_str());
}

// A torch tensor on the CPU lends its memory through NumPy.
nb::object lender_of(nb::handle object) {
  if (PyObject_CheckBuffer(object.ptr()) != 0) return nb::borrow(object);
  try {
    if (nb::hasattr(object, "numpy")) return object.attr("numpy")();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  refuse(object);
}

std::unique_ptr<const Buffer> memory_of(nb::handle object) {
  const nb::object lender = lender_of(object);
  try {
    return std::make_unique<const Buffer>(lender, PyBUF_RECORDS_RO);
  } catch (const nb::python_error&) {
    refuse(object);
  }
}

bool holds_int32(const Buffer& buffer) {
  std::string_view format = buffer->format != nullptr ? buffer->format : "B";
  if (format.size() == 2 && std::string_view("@=<").find(format[0]) != std::string_view::npos) {
    format.remove_prefix(1);
  }
  return buffer->itemsize == 4 && (format == "i" || format == "l");
}

}  // namespace

std::optional<int64_t> integer_of(nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0) return std::nullopt;
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (value != -1 || PyErr_Occurred() == nullptr) return value;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  return std::nullopt;
}

nb::bytes to_python(WordSpan words) { return nb::bytes(words.data(), words.size_bytes()); }

Buffer::Buffer(nb::handle object, int flags) {
  if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw nb::python_error();
}

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

// To ask an array for its buffer would add a quarter to a small mask's time.
bool Bitmask::take_plain_array(nb::handle object, size_t mask_words, std::optional<size_t> rows) {
  if (Py_TYPE(object.ptr()) != &PyArray_Type) return false;
  auto* const array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const int dimensions = rows ? 2 : 1;
  if (PyArray_TYPE(array) != NPY_INT32 || !PyArray_ISCARRAY(array) || PyArray_NDIM(array) != dimensions)
    return false;
  start_ = static_cast<uint8_t*>(PyArray_DATA(array));
  width_ = static_cast<size_t>(PyArray_DIM(array, dimensions - 1));
  row_stride_ = static_cast<Py_ssize_t>(4 * width_);
  return width_ >= mask_words && static_cast<size_t>(PyArray_DIM(array, 0)) >= rows.value_or(0);
}

Bitmask::Bitmask(nb::handle object, size_t mask_words, std::optional<size_t> rows) {
  if (take_plain_array(object, mask_words, rows)) return;
  buffer_ = memory_of(object);
  const Buffer& buffer = *buffer_;
  width_ = buffer->ndim > 0 ? static_cast<size_t>(buffer->shape[buffer->ndim - 1]) : 0;
  if (!holds_int32(buffer) || buffer->ndim != (rows ? 2 : 1) || width_ < mask_words ||
      static_cast<size_t>(buffer->shape[0]) < rows.value_or(0)) {
    const nb::object array =
        nb::module_::import_("numpy").attr("asarray")(nb::steal(PyMemoryView_FromObject(buffer->obj)));
    const std::string wanted = rows ? std::to_string(*rows) + " rows" : "a row";
    const nb::str message("The bitmask is {} of shape {}. Pass {} of {} int32 or more.");
    throw nb::value_error(
        message.format(array.attr("dtype"), array.attr("shape"), wanted.c_str(), mask_words).c_str());
  }
  if (buffer->readonly != 0) throw nb::value_error("The bitmask is read-only. Pass a copy of it.");
  start_ = static_cast<uint8_t*>(buffer->buf);
  // An exporter may leave the strides out if its memory is contiguous.
  row_stride_ = buffer->strides != nullptr ? buffer->strides[0] : static_cast<Py_ssize_t>(4 * width_);
  if (buffer->strides != nullptr) word_stride_ = buffer->strides[buffer->ndim - 1];
}

Mask Bitmask::in_place(size_t row) const {
  void* start = start_of(row);
  if (word_stride_ != 4 || reinterpret_cast<uintptr_t>(start) % alignof(uint32_t) != 0) return {};
  return {static_cast<uint32_t*>(start), width_};
}

void Bitmask::scatter(size_t row, WordSpan words) const {
  for (size_t i = 0; i < words.size(); ++i) {
    std::memcpy(start_of(row) + static_cast<Py_ssize_t>(i) * word_stride_, &words[i], 4);
  }
}

}  // namespace tokendex
