#pragma once

#include "symbols/go_table.h"
#include "symbols/table_builder.h"

void go_add_rows(const struct go_table *table, const struct go_function *function,
                 struct table_builder *builder);
