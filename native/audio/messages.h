// Catches what a C library prints to stderr on the calling thread.
//
// mpg123 conceals a damaged frame, and its only sign of that is a printed line, which libsndfile
// gives no way to turn off. Redirecting descriptor 2 would also swallow the output of other
// threads. So while any thread is catching, glibc's `stderr` variable points to a stream that keeps
// the writes of those threads and passes on all others. With another C library nothing is caught.
#pragma once

#include <string>

namespace feedline::audio {

// Calls of these two must not overlap, even on different threads.
void start_catching_messages();
std::string stop_catching_messages();

}  // namespace feedline::audio
