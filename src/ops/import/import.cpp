#include "formats/text/import.hpp"

#include "ops/common/operation.hpp"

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
    context_.world.throw_if_stopped();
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
    source.before_reading = [&] { context.world.throw_if_stopped(); };
    convert(source, {step.options<ImportOptions>(), step.selection.columns, step.dtype, context.results.folder()},
            sink);
    context.results.note_input(path, rows_of(sink.target().spec.shape));
  } else {
    sink.declare({});
  }
  return describe_array(sink.target());
}

Computation prepare_import(Context& context) {
  const std::string& path = context.step.inputs.front();
  context.note_file(path == "-" ? "/dev/stdin" : path);
  return {.compute = [&context](Executor&, Journal&) { return import_file(context); },
          .workload = {.is_for_cpu = true},
          .is_one_pass = false};
}

char parse_delimiter(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "blank") return blank;
  if (text.size() != 1 || text[0] < '\t' || std::isalnum(text[0]) != 0 || text.find_first_of("\"+-.\r\n") == 0)
    throw BadValue("tab, blank, or one character that is no quote and no part of a number");
  return text[0];
}

}  // namespace

Operation import_operation() {
  using Text = const std::string&;
  const ValueType<char> delimiter{
      {ValueKind::text, "CHAR|tab|blank", [](Text text) { return text == "\t" || text == "\\t" ? "tab" : text; }},
      parse_delimiter};
  const ValueType<char> decimal{{ValueKind::choice, "point|comma"},
                                [](Text text) { return parse_choice<bool>(text, {"point", "comma"}) ? ',' : '.'; }};
  auto yes_or_no = takes::one_of<bool>({"no", "yes"});
  yes_or_no.form = {ValueKind::boolean, "yes|no"};
  const ValueType<std::string> comment{
      {ValueKind::text, "TEXT|none", [](Text text) { return text.empty() ? "none" : text; }},
      [](Text text) { return text == "none" ? "" : text; }};
  const Options own{
      option("format", &ImportOptions::format,
             takes::one_of<decltype(ImportOptions::format)>({"auto", "text", "npy", "rodinia"}),
             "auto tells text from .npy", "auto"),
      only(reading_options(), {"columns"}).front(),
      dtype_option(),
      option("delimiter", &ImportOptions::delimiter, delimiter, "what separates the cells of text"),
      option("decimal", &ImportOptions::decimal, decimal, "the decimal mark; the other may then separate thousands"),
      option("header", &ImportOptions::has_header, yes_or_no, "whether the first row names the columns"),
      option("skip-lines", &ImportOptions::skip_lines, takes::count("N", 0), "leave out the first N lines"),
      option("comment", &ImportOptions::comment, comment, "what starts a comment line, if not #")};
  return {{.name = "import",
           .summary = "Text, .npy or Rodinia's binary format as HDF5",
           .example = "table.csv --columns 0:2 -o table.h5",
           .operands = {.form = "FILE|-", .count = 1, .kind = ValueKind::text},
           .options = join({own, only(running_options(), {"output", "force", "json"})})},
          prepare_import,
          [](const report::Result& result) { return report::spread_figures(result, "data", "values", "value"); }};
}

}  // namespace shardrun
