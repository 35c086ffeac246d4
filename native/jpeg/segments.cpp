#include "jpeg/segments.h"

namespace feedline::jpeg {
namespace {

// A segment runs from one mark to the last wanted MCU before the next mark. A lane takes it in
// pieces, which end where its buffer, a row of MCUs or a restart interval does.
class SegmentDecoder {
 public:
  SegmentDecoder(const Header& header, const Stream& stream, const Marks& marks, Lanes& lanes,
                 Planes& planes)
      : header_(header),
        stream_(stream),
        marks_(marks),
        lanes_(lanes),
        planes_(planes),
        wanted_(planes.mcus()),
        across_(header.mcus_across()),
        blocks_per_mcu_(header.blocks_per_mcu()),
        row_(wanted_.y) {}

  bool run() {
    int busy = 0;
    for (int lane = 0; lane < Lanes::kCount; ++lane) busy += start_segment(lane);
    while (busy) {
      lanes_.run(stream_.data());
      for (int lane = 0; lane < Lanes::kCount; ++lane) {
        if (!lanes_.finished(lane)) continue;
        finish_piece(lane);
        const Work& work = work_[lane];
        busy -= !(work.mcu < work.end ? start_piece(lane) : start_segment(lane));
      }
    }
    return consistent_;
  }

 private:
  struct Work {
    int mcu, end;  // the current piece's first MCU, and the end of the segment
    int x, y, count;
    int next_mark;
    Mark state;
    int16_t* blocks;
  };

  // False, with the lane parked, if no segment is left.
  bool start_segment(int lane) {
    if (row_ == wanted_.bottom()) return stop(lane);
    const int stride = marks_.stride;
    const int mark = next_mark_ = std::max(next_mark_, (row_ * across_ + wanted_.x) / stride);
    const int limit = ++next_mark_ * stride;
    int end = 0;
    for (; row_ < wanted_.bottom() && row_ * across_ + wanted_.x < limit; ++row_) {
      const int row_end = row_ * across_ + wanted_.right();
      end = std::min(row_end, limit);
      if (row_end > limit) break;
    }
    work_[lane] = {.mcu = mark * stride,
                   .end = end,
                   .x = 0,
                   .y = 0,
                   .count = 0,
                   .next_mark = next_mark_,
                   .state = marks_.at[mark],
                   .blocks = nullptr};
    return start_piece(lane);
  }

  bool start_piece(int lane) {
    Work& work = work_[lane];
    if (work.state.bit > stream_.bit_count()) consistent_ = false;
    if (!consistent_) return stop(lane);
    work.x = work.mcu % across_;
    work.y = work.mcu / across_;
    work.count =
        std::min({work.end - work.mcu, across_ - work.x, Lanes::kMostBlocks / blocks_per_mcu_});
    if (const int interval = header_.restart_interval) {
      work.count = std::min(work.count, interval - work.mcu % interval);
    }
    work.blocks = lanes_.start(lane, work.state.bit, work.count * blocks_per_mcu_);
    return true;
  }

  void finish_piece(int lane) {
    Work& work = work_[lane];
    accumulate_dc(work);
    const int first = std::max(work.x, wanted_.x),
              last = std::min(work.x + work.count, wanted_.right());
    if (first < last && work.y >= wanted_.y) {
      planes_.reconstruct(work.blocks + 64 * blocks_per_mcu_ * (first - work.x), first, work.y,
                          last - first);
    }
    std::memset(work.blocks, 0, 64 * sizeof(int16_t) * blocks_per_mcu_ * work.count);

    work.mcu += work.count;
    work.state.bit = lanes_.bit(lane);
    if (const int interval = header_.restart_interval; interval && work.mcu % interval == 0) {
      work.state = {
          stream_.interval_start(std::min<size_t>(work.mcu / interval, stream_.interval_count())),
          {}};
    }
    // Arriving at the next mark in its very state proves both marks.
    if (work.mcu == work.next_mark * marks_.stride && work.next_mark < std::ssize(marks_.at)) {
      consistent_ &= !std::memcmp(&work.state, &marks_.at[work.next_mark], sizeof(Mark));
    }
  }

  void accumulate_dc(Work& work) const {
    const int luma_blocks = header_.luma_blocks();
    int16_t luma = work.state.dc[0], cb = work.state.dc[1], cr = work.state.dc[2];
    int16_t* block = work.blocks;
    for (int mcu = 0; mcu < work.count; ++mcu) {
      for (int i = 0; i < luma_blocks; ++i, block += 64) *block = luma += *block;
      if (blocks_per_mcu_ == 1) continue;
      block[0] = cb += block[0];
      block[64] = cr += block[64];
      block += 128;
    }
    work.state = {work.state.bit, {luma, cb, cr}};
  }

  bool stop(int lane) {
    lanes_.park(lane);
    return false;
  }

  const Header& header_;
  const Stream& stream_;
  const Marks& marks_;
  Lanes& lanes_;
  Planes& planes_;
  const pixels::Rect wanted_;
  const int across_, blocks_per_mcu_;
  int row_, next_mark_ = 0;  // where the search for the next segment goes on
  Work work_[Lanes::kCount];
  bool consistent_ = true;
};

}  // namespace

bool decode_segments(const Header& header, const Stream& stream, const Marks& marks, Lanes& lanes,
                     Planes& planes) {
  return SegmentDecoder(header, stream, marks, lanes, planes).run();
}

}  // namespace feedline::jpeg
