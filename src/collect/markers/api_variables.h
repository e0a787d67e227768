#pragma once

#include "base/error.h"

/*
 * Sets the variable through which each API loads `library`, for `command` and its children. What
 * the user has set stays in force; where that shuts the library out, it warns.
 */
int api_variables_set(const char *library, char *const *command, struct error *err);
