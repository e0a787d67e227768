/* tests/unit/python_test.c holds these against the headers of each interpreter that it finds. */
#include "collect/python/layouts.h"

#include <stddef.h>

#define UP_TO_3_10                                                                                 \
	.main_interpreter = 40, .first_thread = 8, .next_thread = 8, .thread_id = 176,             \
	.thread_frame = 24, .caller = 24, .code = 32, .name = 112, .file = 104, .lines = 120,      \
	.first_line = 40, .ascii_text = 48, .wide_text = 72
#define FROM_3_11 .next_thread = 8, .instruction = 56, .name = 128, .file = 112, .lines = 136
#define FROM_3_12                                                                                  \
	FROM_3_11, .caller = 8, .code = 0, .owner = 70, .first_line = 68, .ascii_text = 40,        \
		   .wide_text = 56

static const struct python_layout layouts[] = {
	{.minor = 8, UP_TO_3_10, .instruction = 104},
	{.minor = 9, UP_TO_3_10, .instruction = 104},
	{.minor = 10, UP_TO_3_10, .instruction = 96},
	{.minor = 11,
         FROM_3_11,
         .main_interpreter = 48,
         .first_thread = 16,
         .thread_id = 152,
         .thread_frame = 56,
         .call_frame = 8,
         .outer_call = 16,
         .caller = 48,
         .code = 32,
         .owner = 69,
         .first_line = 72,
         .bytecode = 184,
         .ascii_text = 48,
         .wide_text = 72},
	{.minor = 12,
         FROM_3_12,
         .main_interpreter = 48,
         .first_thread = 72,
         .thread_id = 136,
         .thread_frame = 56,
         .call_frame = 0,
         .outer_call = 8,
         .bytecode = 192},
	{.minor = 13, FROM_3_12, .thread_id = 152, .thread_frame = 72, .bytecode = 200},
};

const struct python_layout *python_layout(unsigned minor)
{
	for (size_t i = 0; i < sizeof(layouts) / sizeof(layouts[0]); i++)
		if (layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}
