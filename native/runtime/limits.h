// The limits that the system sets on this process's memory and threads.
#pragma once

#include <stdexcept>
#include <string>

namespace feedline {

// As "the address space is limited to 700 MiB (ulimit -v)". Empty if no such limit is set.
std::string memory_limit();

struct NoThread : std::runtime_error {
  NoThread();
};

// Throws NoThread unless a new thread could take its stack and still call prepare_thread().
void require_room_for_thread();

}  // namespace feedline
