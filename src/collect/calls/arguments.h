/* What the arguments of well-known functions mean. */
#pragma once

#include "bpf/calls_abi.h"

/* All zero for any other function. */
struct call_arguments call_arguments_of(const char *symbol);
