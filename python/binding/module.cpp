// shardrun._core: the library's session and descriptions. shardrun/_core.pyi declares what it offers.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "binding/arrays.hpp"
#include "shardrun/session.hpp"

namespace shardrun::python {
namespace {

using Clock = std::chrono::steady_clock;

// Taking the GIL may mean waiting for another thread, so it is done only this often.
constexpr std::chrono::milliseconds signal_interval(100);

// A file's name, and so a message, need not be UTF-8.
nb::object python_text(std::span<const char> text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

// Of text or a path. It refuses a null character, at which the system would cut a name short.
std::string bytes_of(nb::handle text) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(text.ptr(), static_cast<void*>(&encoded)) == 0) throw nb::python_error();
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

Operand operand_of(nb::handle value) {
  if (nb::isinstance<View>(value)) return nb::cast<const View&>(value).view;
  if (nb::isinstance<KmeansModel>(value)) return nb::cast<const KmeansModel&>(value);
  return bytes_of(value);
}

// Runs one call at a time without the GIL, and takes it again for signals, messages and progress.
class PythonSession {
 public:
  PythonSession(std::optional<int> communicator, nb::object log) : log_(std::move(log)) {
    const SessionOptions options{
        .communicator = communicator,
        .should_stop = [this] { return should_stop(); },
        .log = [this](std::string_view message) { in_python([&] { log_(python_text(message)); }); },
        .progress =
            [this](std::string_view text, std::optional<double> fraction) {
              if (!progress_.is_none()) in_python([&] { progress_(python_text(text), fraction); });
            }};
    without_gil([&] { session_.emplace(options); });
  }

  Result run(std::string_view operation, const nb::list& inputs, const nb::dict& options, bool reports,
             nb::handle progress) {
    std::vector<Operand> operands;
    for (const nb::handle input : inputs) operands.push_back(operand_of(input));
    Arguments arguments;
    for (const auto [name, value] : options) arguments.emplace(bytes_of(name), operand_of(value));
    const CallOptions call{.keeps_attributes = reports, .reports = reports};
    Result result;
    without_gil([&] { result = session_->run(operation, operands, arguments, call); }, progress);
    return result;
  }

  void save(const Result& result, nb::handle path, bool may_replace) {
    without_gil([&, name = bytes_of(path)] { session_->save(result, name, may_replace); });
  }

  Result load(nb::handle path) {
    Result result;
    without_gil([&, name = bytes_of(path)] { result = session_->load(name); });
    return result;
  }

  // Any thread may call it.
  void stop() { stops_ = true; }

 private:
  template <class Work>
  void without_gil(const Work& work, nb::handle progress = nb::none()) {
    if (caller_ != std::thread::id()) throw BadInput("another call is using this communicator");
    caller_ = std::this_thread::get_id();
    progress_ = progress;
    next_look_ = Clock::now() + signal_interval;
    std::exception_ptr error;
    try {
      const nb::gil_scoped_release released;
      work();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    caller_ = {};
    stops_ = false;
    if (raised_) error = std::exchange(raised_, nullptr);
    if (error) std::rethrow_exception(error);
  }

  // An exception stops the work on all ranks, and is raised when the call has ended.
  template <class Work>
  void in_python(const Work& work) {
    if (raised_) return;
    const nb::gil_scoped_acquire gil;
    try {
      work();
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
      stops_ = true;
    }
  }

  bool should_stop() {
    if (std::this_thread::get_id() == caller_ && Clock::now() >= next_look_) {
      in_python([] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
      });
      next_look_ = Clock::now() + signal_interval;
    }
    return stops_;
  }

  nb::object log_;
  std::atomic<bool> stops_ = false;

  // Of the call that is running
  std::thread::id caller_;
  nb::handle progress_;
  Clock::time_point next_look_;
  std::exception_ptr raised_;

  std::optional<Session> session_;
};

void bind_errors(nb::module_& module) {
  PyObject* failure = PyErr_NewExceptionWithDoc(
      "shardrun.Error",
      "A call failed for another cause than its input, such as a full disk or a stop on another rank.",
      PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(failure);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(error.code() == Exit::bad_input ? PyExc_ValueError : static_cast<PyObject*>(type),
                          python_text(std::string_view(error.what())).ptr());
        }
      },
      failure);
}

void bind_session(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Result>(module, "Result")
      .def(nb::init<std::map<std::string, Array>, std::string, std::string>())
      .def_ro("arrays", &Result::arrays, nb::rv_policy::copy)
      .def_ro("report", &Result::report)
      .def_ro("attributes", &Result::attributes);
  nb::class_<KmeansModel>(module, "KmeansModel")
      .def(nb::init<const Result&>(), nb::call_guard<nb::gil_scoped_release>());
  nb::class_<PythonSession>(module, "Session")
      .def(nb::init<std::optional<int>, nb::object>(), "communicator"_a.none(), "log"_a)
      .def("run", &PythonSession::run, "operation"_a, "inputs"_a, "options"_a, "reports"_a, "progress"_a.none())
      .def("save", &PythonSession::save)
      .def("load", &PythonSession::load)
      .def("stop", &PythonSession::stop);
}

void bind_descriptions(nb::module_& module) {
  module.attr("version") = version();
  nb::class_<OptionDescription>(module, "Option")
      .def_ro("name", &OptionDescription::name)
      .def_ro("kind", &OptionDescription::kind)
      .def_ro("value_name", &OptionDescription::value_name)
      .def_ro("help", &OptionDescription::help)
      .def_ro("fallback", &OptionDescription::fallback);
  module.def("options_of", [](std::string_view operation) { return describe_operation(operation).options; });
  module.def("operation_names", operation_names);
}

}  // namespace
}  // namespace shardrun::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro declares it
  using namespace shardrun::python;
  nb::set_leak_warnings(false);  // a communicator that is never freed keeps its session
  bind_errors(module);
  bind_arrays(module);
  bind_session(module);
  bind_descriptions(module);
}
