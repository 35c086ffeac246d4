// Reads from the headers in a video's packets where decoding can start, and what it can leave out.
//
// A container's keyframe flags and counts are only claims. What these headers do not show to be one
// whole picture of an ordinary stream is called irregular, and the file is then indexed by
// decoding.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/bytes.h"
#include "video/units.h"

namespace feedline::video {

// The numbers are shared with feedline/_codecs/video/scanning.py.
struct Traits {
  static constexpr int kEntry = 1;         // a decoder can start here
  static constexpr int kUnreferenced = 2;  // by any picture of its own temporal layer
  static constexpr int kIrregular = 4;
  static constexpr int kBidirectional = 8;  // has H.264's B slices
  static constexpr int kAfterLoss = 16;     // a reference picture before it is missing
  static constexpr int kWiped = 32;         // some of its bytes have been replaced by zeros
  static constexpr int kInOrder = 64;       // H.264 shows it after the picture stored before it

  int flags = 0;
  int temporal_layer = 0;
};

class Bitstream {
 public:
  // `codec` is FFmpeg's name for the format. All packets of an unknown one are irregular.
  Bitstream(std::string_view codec, Bytes extradata);

  // Takes the packets in their order.
  Traits inspect(Bytes packet);

 private:
  enum class Kind { kOther, kH264, kHevc, kVp8, kVp9, kAv1 };

  void read_extradata(Bytes extradata);
  void read_h264_sequence(Bytes unit);
  bool is_parameter_set(Bytes unit) const;
  bool is_slice(Bytes unit) const;
  Traits inspect_units(Bytes packet);
  // These add a NAL unit to a packet's traits, and return whether it starts a picture.
  bool inspect_h264(Bytes unit, Traits& traits);
  bool inspect_hevc(Bytes unit, Traits& traits) const;
  bool is_in_order(BitReader& bits, bool is_idr, bool is_reference);

  Kind kind_ = Kind::kOther;
  int length_bytes_ = 0;  // before each NAL unit, or 0 if they have start codes
  std::vector<std::vector<uint8_t>> parameter_sets_;
  bool is_first_ = true;
  int frame_number_bits_ = 0;
  bool allows_gaps_ = false;
  uint32_t last_reference_ = 0;
  // Of H.264's picture order count: how it is coded, its value in the last reference picture, and
  // how far beyond that the last picture was.
  uint32_t order_type_ = 1;
  int order_bits_ = 0;
  uint32_t reference_order_ = 0, last_distance_ = 0;
};

}  // namespace feedline::video
