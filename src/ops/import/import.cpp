#include "formats/text/import.hpp"

#include "core/stop.hpp"
#include "ops/operations.hpp"

namespace shardrun {
namespace {

// The root reads alone. The other ranks only join it in declaring the output.
class ResultSink : public importing::Sink {
 public:
  explicit ResultSink(Context& context) : context_(context) {}

  void declare(const importing::Description& description) override {
    target_ = Target::of("data", description.type, description.shape, description.has_missing);
    target_.spec.column_names = description.column_names;
    target_ = context_.declare(target_);
    context_.results.lay_out();
  }
  void write(const Region& region, const void* values) override {
    throw_if_stop_requested();
    context_.results.write(target_, region, values);
  }
  void note(const std::string& message) override { context_.world.say(message); }

  const Target& target() const { return target_; }

 private:
  Context& context_;
  Target target_;
};

Json import_file(Context& context) {
  const Step& step = context.step;
  const std::string& path = step.inputs.front();
  ResultSink sink(context);
  if (context.world.is_root()) {
    importing::Source source(path);
    convert(source, {step.import, step.selection.columns, step.dtype, context.results.folder()}, sink);
    context.results.note_input(path, rows_of(sink.target().spec.shape));
  } else {
    sink.declare({});
  }
  return describe_array(sink.target());
}

}  // namespace

Operation prepare_import(Context& context) {
  const std::string& path = context.step.inputs.front();
  context.note_file(path == "-" ? "/dev/stdin" : path);
  return {.compute = [&context](Executor&, Journal&) { return import_file(context); },
          .workload = {.is_for_cpu = true},
          .is_one_pass = false};
}

}  // namespace shardrun
