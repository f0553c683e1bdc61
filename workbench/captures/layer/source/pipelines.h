// Telling the journal of a pipeline, and putting another in its place.
#pragma once

#include "device.h"

// Before its first dispatch is recorded. By then the program has named it.
void introduce(Device& device, Pipeline& pipeline);

// Asks the workbench, and gives the pipeline a substitute if it has one.
void swap(Device& device, Pipeline& pipeline, const Json& description);
