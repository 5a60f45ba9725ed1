#include "compile/annotations.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "python/bindings.hpp"

namespace tokendex {
namespace {

using namespace nb::literals;
using Bare = std::pair<std::string, std::vector<std::string>>;

struct Annotations {
  explicit Annotations(const nb::typed<nb::dict, nb::str, int>& holds) {
    for (const auto& [keyword, kind] : holds) {
      keywords.emplace(nb::cast<std::string>(keyword), static_cast<Holds>(nb::cast<uint8_t>(kind)));
    }
  }

  [[nodiscard]] std::optional<Bare> drop(const nb::str& text) const {
    Py_ssize_t size = 0;
    const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
    if (data == nullptr) {
      PyErr_Clear();
      return std::nullopt;
    }
    std::optional bare = without_annotations({data, static_cast<size_t>(size)}, keywords);
    return bare ? std::optional(Bare(std::move(bare->text), std::move(bare->decimals))) : std::nullopt;
  }

  Keywords keywords;
};

}  // namespace

void bind_annotations(nb::module_& module) {
  nb::class_<Annotations>(module, "Annotations")
      .def(nb::init<const nb::typed<nb::dict, nb::str, int>&>(), "holds"_a)
      .def("drop", &Annotations::drop, "text"_a,
           "The compact text and its numerals that are no integers, or None if the JSON is unusual.");
}

}  // namespace tokendex
