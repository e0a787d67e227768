/* The markers library travels inside the binary, so that `record --markers` needs no other file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The path of a copy that every user can load. It stays, for children that outlive a recording. */
int markers_library_provide(struct buffer *ret_path, struct error *err);
