#include "video/bitstream.h"

#include <algorithm>

namespace feedline::video {
namespace {

constexpr Traits kIrregular{Traits::kIrregular};

int h264_type(Bytes unit) { return unit[0] & 31; }
int hevc_type(Bytes unit) { return unit[0] >> 1 & 63; }

// Coded data never has three zeros in a row. Decoders take them for the end of a slice, or for
// content, and often notice nothing. Some muxers leave a start code in a unit, which has three.
bool has_zeros(Bytes unit) {
  constexpr uint8_t kZeros[8] = {};
  return memmem(unit.data(), unit.size(), kZeros, sizeof kZeros);
}

Traits inspect_vp8(Bytes packet) {
  const bool is_key = !(packet[0] & 1), is_shown = packet[0] & 16;
  return is_shown ? Traits{is_key ? Traits::kEntry : 0} : kIrregular;
}

Traits inspect_vp9(Bytes packet) {
  BitReader bits(packet, false);
  if (bits.read(2) != 2) return kIrregular;
  if (bits.read(2) == 3) bits.read(1);  // the profile
  if (bits.read(1)) return {};          // shows an earlier picture
  const bool is_key = !bits.read(1), is_shown = bits.read(1);
  // A superframe has hidden pictures, and then the one that it shows.
  const bool is_superframe = (packet.back() & 0xe0) == 0xc0;
  return is_shown || is_superframe ? Traits{is_key ? Traits::kEntry : 0} : kIrregular;
}

// A packet is a temporal unit, which shows one picture.
Traits inspect_av1(Bytes packet) {
  constexpr int kSequenceHeader = 1, kFrameHeader = 3, kFrame = 6;
  bool has_sequence = false, is_entry = false;
  int pictures = 0, shown = 0;
  const bool is_whole = for_each_obu(packet, [&](int type, Bytes payload) {
    has_sequence |= type == kSequenceHeader;
    if ((type != kFrameHeader && type != kFrame) || payload.empty()) return;
    // show_existing_frame, two bits of frame_type, and show_frame.
    const int start = payload[0] >> 4;
    if (!pictures++) is_entry = has_sequence && start == 1;
    shown += (start & 9) != 0;
  });
  return is_whole && shown == 1 ? Traits{is_entry ? Traits::kEntry : 0} : kIrregular;
}

void skip_scaling_lists(BitReader& bits) {
  for (int list = 0; list < 8; ++list) {
    if (!bits.read(1)) continue;
    for (int i = 0, scale = 8; i < (list < 6 ? 16 : 64) && (scale || !i); ++i) {
      const int code = bits.read_golomb() & 511;
      scale = (scale + (code & 1 ? (code + 1) / 2 : -code / 2)) & 255;
    }
  }
}

}  // namespace

Bitstream::Bitstream(std::string_view codec, Bytes extradata) {
  kind_ = codec == "h264"   ? Kind::kH264
          : codec == "hevc" ? Kind::kHevc
          : codec == "vp8"  ? Kind::kVp8
          : codec == "vp9"  ? Kind::kVp9
          : codec == "av1"  ? Kind::kAv1
                            : Kind::kOther;
  if (kind_ == Kind::kH264 || kind_ == Kind::kHevc) read_extradata(extradata);
}

void Bitstream::read_extradata(Bytes extradata) {
  const bool is_h264 = kind_ == Kind::kH264;
  const auto keep = [&](Bytes unit) {
    if (is_parameter_set(unit)) parameter_sets_.emplace_back(unit.begin(), unit.end());
  };
  if (extradata.empty() || extradata[0] == 0) {
    for_each_unit(extradata, 0, keep);
  } else {
    length_bytes_ = for_each_configured_unit(extradata, is_h264, keep);
  }
  if (parameter_sets_.empty()) kind_ = Kind::kOther;
  for (const Bytes unit : parameter_sets_) {
    if (is_h264 && h264_type(unit) == 7) read_h264_sequence(unit);
    if (!is_h264 && hevc_type(unit) == 34) {
      BitReader bits(unit.subspan(2), true);
      bits.read_golomb(), bits.read_golomb(), bits.read(1);
      if (bits.read(1)) kind_ = Kind::kOther;  // pictures may say that they are not shown
    }
  }
}

// Section 7.3.2.1.1 of H.264.
void Bitstream::read_h264_sequence(Bytes unit) {
  BitReader bits(unit.subspan(1), true);
  const uint32_t profile = bits.read(24) >> 16;
  bits.read_golomb();
  bool is_ordinary = true;
  if (profile != 66 && profile != 77 && profile != 88) {
    // FFmpeg decodes 4:4:4 by the encoder's version, which only the first packet names.
    is_ordinary = bits.read_golomb() != 3;
    bits.read_golomb(), bits.read_golomb(), bits.read(1);
    if (bits.read(1)) skip_scaling_lists(bits);
  }
  const uint32_t number_bits = bits.read_golomb() + 4;
  order_type_ = bits.read_golomb();
  if (order_type_ == 0) order_bits_ = static_cast<int>(std::min(bits.read_golomb(), 12u)) + 4;
  if (order_type_ == 1) {
    bits.read(1), bits.read_golomb(), bits.read_golomb();
    for (int left = bits.read_golomb() & 255; left > 0; --left) bits.read_golomb();
  }
  bits.read_golomb();
  allows_gaps_ = bits.read(1);
  bits.read_golomb(), bits.read_golomb();
  const bool has_fields = !bits.read(1), is_second = frame_number_bits_ != 0;
  frame_number_bits_ = static_cast<int>(std::clamp(number_bits, 4u, 16u));
  if (!is_ordinary || has_fields || is_second) kind_ = Kind::kOther;
}

bool Bitstream::is_parameter_set(Bytes unit) const {
  if (kind_ == Kind::kH264) return h264_type(unit) == 7 || h264_type(unit) == 8;
  return unit.size() > 2 && hevc_type(unit) >= 32 && hevc_type(unit) <= 34;
}

bool Bitstream::is_slice(Bytes unit) const {
  return kind_ == Kind::kH264 ? h264_type(unit) <= 5 : hevc_type(unit) <= 21;
}

Traits Bitstream::inspect(Bytes packet) {
  if (packet.empty()) return kIrregular;
  switch (kind_) {
    case Kind::kH264:
    case Kind::kHevc:
      return inspect_units(packet);
    case Kind::kVp8:
      return inspect_vp8(packet);
    case Kind::kVp9:
      return inspect_vp9(packet);
    case Kind::kAv1:
      return inspect_av1(packet);
    default:
      return kIrregular;
  }
}

Traits Bitstream::inspect_units(Bytes packet) {
  Traits traits;
  int pictures = 0;
  const bool is_whole = for_each_unit(packet, length_bytes_, [&](Bytes unit) {
    if (is_parameter_set(unit)) {
      // A decoder that starts further on would not have seen a new one.
      const auto is_same = [&](Bytes known) { return std::ranges::equal(known, unit); };
      if (std::ranges::none_of(parameter_sets_, is_same)) traits.flags |= Traits::kIrregular;
    } else {
      if (is_slice(unit) && has_zeros(unit)) traits.flags |= Traits::kWiped;
      pictures += kind_ == Kind::kH264 ? inspect_h264(unit, traits) : inspect_hevc(unit, traits);
    }
  });
  if (!is_whole || pictures != 1) traits.flags |= Traits::kIrregular;
  is_first_ = false;
  return traits;
}

bool Bitstream::inspect_h264(Bytes unit, Traits& traits) {
  const bool is_idr = h264_type(unit) == 5, is_reference = unit[0] & 0x60;
  if (!is_idr && h264_type(unit) != 1) return false;
  BitReader bits(unit.subspan(1), true);
  const bool starts_picture = bits.read_golomb() == 0;
  if (bits.read_golomb() % 5 == 1) traits.flags |= Traits::kBidirectional;
  if (!starts_picture) return false;
  bits.read_golomb();
  const uint32_t number = bits.read(frame_number_bits_);
  // A picture may reset the count, after which the next has 0 or 1.
  if (!allows_gaps_ && number > 1 && number != last_reference_ + 1 && number != last_reference_)
    traits.flags |= Traits::kAfterLoss;
  if (is_reference) last_reference_ = number;
  traits.flags |= is_idr ? Traits::kEntry : is_reference ? 0 : Traits::kUnreferenced;
  if (is_in_order(bits, is_idr, is_reference)) traits.flags |= Traits::kInOrder;
  return true;
}

// Section 8.2.1 of H.264. `bits` stands after a slice's frame number.
bool Bitstream::is_in_order(BitReader& bits, bool is_idr, bool is_reference) {
  if (order_type_ != 0) return order_type_ == 2;  // which cannot reorder
  if (is_idr) bits.read_golomb();
  const uint32_t order = bits.read(order_bits_), period = 1u << order_bits_;
  const uint32_t distance = (order - reference_order_) % period;
  const bool is_later = distance > last_distance_ && distance <= period / 2;
  if (is_reference) reference_order_ = order;
  last_distance_ = is_reference ? 0 : distance;
  return is_idr || is_later;
}

// Table 7-1 of H.265 has the types.
bool Bitstream::inspect_hevc(Bytes unit, Traits& traits) const {
  const int type = hevc_type(unit);
  // After the end of a sequence, or a broken link, some pictures are not shown.
  if (type == 36 || (type >= 16 && type <= 18)) traits.flags |= Traits::kIrregular;
  if (type > 21 || unit.size() < 3) return false;
  const bool is_entry = type >= 16, is_base_layer = !(unit[0] & 1) && unit[1] < 8;
  const bool drops_earlier = is_entry && type != 21 && !is_first_ && (unit[2] & 0x40);
  if (!is_base_layer || drops_earlier) traits.flags |= Traits::kIrregular;
  traits.flags |= is_entry ? Traits::kEntry : type % 2 ? 0 : Traits::kUnreferenced;
  traits.temporal_layer = unit[1] & 7;
  return unit[2] & 0x80;
}

}  // namespace feedline::video
