#include <exception>

#include "base/errors.hpp"
#include "base/threads.hpp"
#include "compile/special_tokens.hpp"
#include "python/bindings.hpp"
#include "python/buffers.hpp"
#include "python/gil.hpp"

namespace tokendex {
namespace {

// `maker` is a class or a function of tokendex.errors.
void set_error(const char* maker, auto... arguments) {
  const nb::object error = nb::module_::import_("tokendex.errors").attr(maker)(std::move(arguments)...);
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const LimitError& error) {
    const auto& [subject, cause, remedy, option] = error.parts;
    set_error("limit_error_of_core", subject.c_str(), cause.c_str(), remedy.c_str(), option.c_str());
  } catch (const SpecialTokenError& error) {
    set_error("UsageError", error.what(), nb::arg("remedy") = error.remedy);
  } catch (const FormatError& error) {
    set_error("FormatError", error.what());
  }
}

}  // namespace
}  // namespace tokendex

NB_MODULE(_core, module) {
  module.doc() = "The engine's inner loops.";
  nanobind::set_leak_warnings(false);  // Caches hold indexes until the process ends.
  nanobind::register_exception_translator(tokendex::translate);
  tokendex::on_long_work(tokendex::MayReleaseGil::release);
  tokendex::import_numpy();
  tokendex::bind_index(module);
  tokendex::bind_annotations(module);
  tokendex::bind_builder(module);
  tokendex::bind_matcher(module);
  tokendex::bind_drafts(module);
  tokendex::bind_scores(module);
}
