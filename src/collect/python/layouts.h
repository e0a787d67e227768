#pragma once

#include "bpf/python_abi.h"

/* For CPython 3.`minor` on x86-64 and arm64; NULL for a version that is not known. */
const struct python_layout *python_layout(unsigned minor);
