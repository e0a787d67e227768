/* The files of web/, embedded by scripts/embed-files. */
#pragma once

struct web_file {
	const char *path; /* such as "/index.html"; NULL ends the list */
	const char *start, *end;
};

extern const struct web_file web_files[];
