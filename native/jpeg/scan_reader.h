// Reads one scan of a progressive file, a row of MCUs at a time.
#pragma once

#include "jpeg/bit_reader.h"
#include "jpeg/huffman.h"
#include "jpeg/marks.h"
#include "jpeg/stream.h"
#include "jpeg/verdict.h"

namespace feedline::jpeg {

// What the scans so far have said of one row of MCUs. Blocks are in the order of a baseline scan.
struct McuRow {
  int y;
  uint64_t* nonzero;  // for every block, a bit for each AC coefficient in coded order
  int16_t* blocks;    // the coefficients of the wanted MCUs alone
  int first_wanted, wanted_count;
};

class ScanReader {
 public:
  // Both arguments must outlive the reading.
  Verdict open(const Header& header, const Scan& scan);

  // Goes to the start of row `y`, whose mark is given. False if that lies outside the scan.
  bool seek(int y, Mark mark);
  // Of the row that comes next.
  Mark mark() const;
  // Reads that row.
  Verdict read(const McuRow& row) { return read_row_(*this, row); }

 private:
  friend class RowLoop;

  // All that changes as the scan is read.
  struct Place {
    BitReader bits;
    size_t end = 0;  // of the restart interval, in bits
    int next_interval = 0;
    int units_left = 0;    // before the next interval
    int empty_blocks = 0;  // the rest of a run of blocks that get no new coefficient
    int dc[kMaxComponents] = {};
  };

  const Header* header_;
  const Scan* scan_;
  // A unit is an MCU, or a block of a lone component.
  int units_across_, units_down_, unit_rows_per_mcu_, interval_length_;
  Stream stream_;
  std::vector<SymbolTable> tables_;  // for each of the scan's components
  Place place_;
  Verdict (*read_row_)(ScanReader&, const McuRow&);
};

}  // namespace feedline::jpeg
