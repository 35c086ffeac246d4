#include "records/example.h"

namespace feedline::records {
namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  uint64_t number;
  int type;
  Bytes bytes;  // without a length prefix

  bool is_message(uint64_t wanted) const { return number == wanted && type == kDelimited; }
};

bool take_varint(Bytes& rest, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const uint8_t byte = rest[0];
    rest = rest.subspan(1);
    value |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

bool take_field(Bytes& rest, Field& field) {
  uint64_t tag, length;
  if (!take_varint(rest, tag) || tag >> 3 == 0) return false;
  const int type = tag & 7;
  if (type == kVarint) {
    Bytes after = rest;
    if (uint64_t value; !take_varint(after, value)) return false;
    length = rest.size() - after.size();
  } else if (type == kFixed32 || type == kFixed64) {
    length = type == kFixed32 ? 4 : 8;
  } else if (type != kDelimited || !take_varint(rest, length)) {
    return false;
  }
  if (length > rest.size()) return false;
  field = {tag >> 3, type, rest.first(length)};
  rest = rest.subspan(length);
  return true;
}

// Calls `visit` for each field. False if the message is malformed or `visit` refuses a field.
bool for_each_field(Bytes message, auto visit) {
  while (!message.empty()) {
    if (Field field; !take_field(message, field) || !visit(field)) return false;
  }
  return true;
}

// Numbers may be packed into one field, or have a field each.
bool for_each_value(Kind kind, Bytes list, auto on_string, auto on_float, auto on_integer) {
  return for_each_field(list, [&](Field field) {
    if (field.number != 1) return true;
    const bool delimited = field.type == kDelimited;
    if (kind == Kind::kStrings) {
      if (!delimited) return false;
      on_string(field.bytes);
    } else if (kind == Kind::kFloats) {
      if ((!delimited && field.type != kFixed32) || field.bytes.size() % 4) return false;
      for (size_t at = 0; at < field.bytes.size(); at += 4) on_float(load<float>(&field.bytes[at]));
    } else {
      if (!delimited && field.type != kVarint) return false;
      for (uint64_t value; !field.bytes.empty(); on_integer(static_cast<int64_t>(value))) {
        if (!take_varint(field.bytes, value)) return false;
      }
    }
    return true;
  });
}

bool count_values(Feature& feature) {
  Bytes string;
  const auto count = [&](auto) { ++feature.count; };
  const auto keep = [&](Bytes value) { count(string = value); };
  if (!for_each_value(feature.kind, feature.bytes, keep, count, count)) return false;
  if (feature.kind == Kind::kStrings && feature.count == 1) {
    feature.kind = Kind::kOneString;
    feature.bytes = string;
  }
  return true;
}

std::string_view as_name(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// An entry of the map from names to tf.Feature.
bool parse_entry(Bytes entry, std::vector<Feature>& features) {
  std::string_view name;
  std::optional<Field> list;
  const bool valid = for_each_field(entry, [&](const Field& field) {
    if (field.is_message(1)) name = as_name(field.bytes);
    return !field.is_message(2) || for_each_field(field.bytes, [&](const Field& inner) {
      if (inner.type == kDelimited && inner.number <= 3) list = inner;
      return true;
    });
  });
  if (!valid) return false;
  if (!list) {
    features.push_back({name, Kind::kEmpty, entry.first(0), 0});
    return true;
  }
  features.push_back({name, static_cast<Kind>(list->number), list->bytes, 0});
  return count_values(features.back());
}

// An entry of the map from names to tf.FeatureList.
bool note_feature_list(Bytes entry, std::vector<Feature>& features) {
  return for_each_field(entry, [&](const Field& field) {
    if (field.is_message(1)) {
      features.push_back({as_name(field.bytes), Kind::kFeatureList, entry.first(0), 0});
    }
    return true;
  });
}

}  // namespace

bool parse_example(Bytes example, std::vector<Feature>& features) {
  features.clear();
  return for_each_field(example, [&](const Field& map) {
    if (!map.is_message(1) && !map.is_message(2)) return true;
    const auto parse = map.number == 1 ? parse_entry : note_feature_list;
    return for_each_field(map.bytes, [&](const Field& entry) {
      return !entry.is_message(1) || parse(entry.bytes, features);
    });
  });
}

std::optional<Values> parse_list(Kind kind, Bytes list) {
  Values values;
  const auto into = [](auto& vector) { return [&vector](auto value) { vector.push_back(value); }; };
  const bool valid =
      for_each_value(kind, list, into(values.strings), into(values.floats), into(values.integers));
  return valid ? std::optional(std::move(values)) : std::nullopt;
}

}  // namespace feedline::records
