/* A real file of this machine, or some bytes, indexed in the test's own process. */
#pragma once

#include "base/buffer.h"
#include "symbols/index.h"

/* The file that the compiler finds with an option such as "-print-file-name=libc.so.6". */
const char *compiler_file(const char *option);

int index_of_bytes(const struct buffer *bytes, struct index *index, struct error *err);
void index_of_file(const char *path, struct index *index);
/* As if the file had none. */
void index_without_cfi(const char *path, struct index *index);
