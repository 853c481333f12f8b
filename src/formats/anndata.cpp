#include "formats/anndata.hpp"

#include "core/error.hpp"

namespace shardrun {
namespace {

std::string encoding_of(const AttributeReader& group) { return group.text("encoding-type"); }

}  // namespace

bool is_nullable(const AttributeReader& group) { return encoding_of(group).starts_with("nullable-"); }

bool is_categorical(const AttributeReader& group) { return encoding_of(group) == "categorical"; }

bool is_marked_sparse(const AttributeReader& group) {
  return encoding_of(group) == "csr_matrix" || encoding_of(group) == "csc_matrix";
}

std::string categorical_refusal(const std::string& name, std::string_view codes) {
  return fmt::format(
      "{} is categorical: it holds the codes of its categories, not their values; store the column as "
      "numbers, or read {} with --raw",
      name, codes);
}

void refuse_coded_group(const std::string& name, const AttributeReader& group, bool has_sparse_parts) {
  if (has_sparse_parts || is_marked_sparse(group)) {
    throw bad_input("{} is a sparse matrix, and only dense arrays can be read; store it dense, as toarray() gives it",
                    name);
  }
  if (is_categorical(group)) throw bad_input("{}", categorical_refusal(name, name + "/codes"));
}

}  // namespace shardrun
