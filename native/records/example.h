// Finds the features of a tf.Example in its protocol buffer, without copying them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/bytes.h"

namespace feedline::records {

// The first three are the field numbers of tf.Feature.
enum class Kind {
  kStrings = 1,
  kFloats = 2,
  kIntegers = 3,
  kOneString = 4,
  kEmpty = 5,        // a feature that holds no list of any kind
  kFeatureList = 6,  // of a tf.SequenceExample; only its name is read
};

struct Feature {
  std::string_view name;
  Kind kind;
  Bytes bytes;  // the value itself for kOneString, and otherwise the list's message
  int64_t count;
};

struct Values {
  std::vector<Bytes> strings;
  std::vector<float> floats;
  std::vector<int64_t> integers;
};

// Replaces `features` by those of the record. False if the bytes are no tf.Example.
bool parse_example(Bytes example, std::vector<Feature>& features);

// The values in the message of a kStrings, kFloats or kIntegers feature, unless it is malformed.
std::optional<Values> parse_list(Kind kind, Bytes list);

}  // namespace feedline::records
