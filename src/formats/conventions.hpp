// What a file says its stored numbers mean: which are missing, and what the others stand for.
#pragma once

#include <cereal/types/map.hpp>
#include <map>
#include <string>
#include <vector>

#include "kernels/types.hpp"

namespace shardrun {

struct Conventions {
  bool is_unsigned = false;         // the bits of a signed type are meant as unsigned
  std::vector<long double> absent;  // stored values that are missing, as are those outside the next two
  long double least = -infinity;
  long double greatest = infinity;
  bool is_scaled = false;
  double scale = 1;
  double offset = 0;

  std::string refusal;  // why only the stored values can be read, if that is so
  std::string units;
  std::string calendar;                             // of times
  std::map<std::string, std::string> descriptions;  // the attributes that an output keeps of a coordinate
  bool is_boolean = false;                          // its bytes stand for false and true
  // The other arrays that its attributes name: auxiliary coordinates; and bounds and grid mappings.
  std::vector<std::string> auxiliaries;
  std::vector<std::string> companions;
  // For the summary.
  std::vector<std::string> missing_rules;
  std::vector<std::string> not_applied;
  // A rule applies that the release with version 1 of the stored formats lacked, so its results do not hold.
  bool extends_version_1 = false;

  // Whether both give the same values for the same stored numbers.
  bool agrees_with(const Conventions& other) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(is_unsigned, absent, least, greatest, is_scaled, scale, offset, refusal, units, calendar, descriptions,
            is_boolean, auxiliaries, companions, missing_rules, not_applied, extends_version_1);
  }
};

// The conventions of a virtual data set: its own, and whatever else its sources declare, provided that they agree.
class InheritedConventions {
 public:
  InheritedConventions(std::string name, const Conventions& own) : name_(std::move(name)), own_(own), result_(own) {}

  void add_source(const std::string& name, const Conventions& source, Type source_type);
  const Conventions& result() const { return result_; }

 private:
  std::string name_;
  Conventions own_;
  Conventions result_;
  std::string first_source_;
};

// The nearest value of a float type. An integer type leaves the value as it is.
long double rounded_to(Type type, long double value);

// The value that an integer's bits have in another integer type of the same size.
long double reinterpreted(long double value, Type as);

}  // namespace shardrun
