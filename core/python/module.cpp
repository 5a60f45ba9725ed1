#include <exception>

#include "base/errors.hpp"
#include "base/threads.hpp"
#include "python/bindings.hpp"
#include "python/buffers.hpp"
#include "python/gil.hpp"

namespace tokendex {
namespace {

void set_error(const char* name, const std::exception& error) {
  PyErr_SetString(nb::module_::import_("tokendex.errors").attr(name).ptr(), error.what());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const LimitError& error) {
    set_error("LimitError", std::runtime_error(error.what() + (". " + error.remedy) + "."));
  } catch (const FormatError& error) {
    set_error("FormatError", error);
  }
}

}  // namespace
}  // namespace tokendex

NB_MODULE(_core, module) {
  module.doc() = "The engine's inner loops.";
  nanobind::set_leak_warnings(false);  // Caches hold indexes until the process ends.
  nanobind::register_exception_translator(tokendex::translate);
  tokendex::on_long_work(tokendex::MayReleaseGil::release);
  tokendex::Bitmask::find_numpy_types();
  tokendex::bind_index(module);
  tokendex::bind_annotations(module);
  tokendex::bind_builder(module);
  tokendex::bind_matcher(module);
  tokendex::bind_scores(module);
}
