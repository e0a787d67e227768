/* CPython's tables from bytecode to source lines, in the three forms of 3.8 to 3.13. */
#pragma once

#include "base/cursor.h"

/* `offset` counts bytes of bytecode. Yields 0 where the table has no line, or is cut short. */
uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, uint32_t offset);
