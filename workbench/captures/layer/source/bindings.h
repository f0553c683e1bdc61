// What a dispatch's bindings mean to its shaders, apart from their contents.
#pragma once

#include "objects.h"

struct Launch;

// What the launch's pipeline does with memory. A substitute is checked against the program's own
// shader, so for one this covers both. Hold the device's mutex.
const Usage& usage_in(const Launch& launch);

// A hash of the sizes that the shaders can tell, and of which bindings overlap an output. It does
// not depend on which buffers and images are bound, nor where. Hold the device's mutex.
uint64_t arrangement_of(const Launch& launch);
