#pragma once

#include "base/error.h"

/* Sets -EINVAL and SQLite's complaint about `statement`, with the names that it may have meant. */
int sql_explain_mistake(const char *complaint, const char *statement, struct error *err);
