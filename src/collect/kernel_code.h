#pragma once

#include "collect/code.h"
#include "symbols/kallsyms.h"

struct kernel_code {
	struct code_source source;
	struct kallsyms kallsyms;
};

void kernel_code_init(struct kernel_code *code);
