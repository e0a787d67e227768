/* The larger members of architecture_x86_64. */
#pragma once

#include "symbols/architecture.h"

struct effect x86_64_effect(struct cursor code, struct frame_state *state);
union rule x86_64_rule_of_state(const struct frame_state *state);
int x86_64_find_return(struct cursor code);
void x86_64_add_go_rows(const struct go_table *table, const struct go_function *function,
                        struct table_builder *builder);
