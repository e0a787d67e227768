#pragma once

#include "base/cursor.h"
#include "symbols/debug/dwarf_names.h"

/* Adds the rows of a unit's line program. `section` is all of .debug_line. */
void dwarf_lines_read(struct dwarf_names *names, Dwarf_Die *unit, struct cursor section);
