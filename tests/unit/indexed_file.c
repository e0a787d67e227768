#include "tests/unit/unit.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "symbols/index_build.h"
#include "tests/unit/indexed_file.h"
#include <string.h>

const char *compiler_file(const char *option)
{
	static char path[4096];
	FILE *output;

	(void)snprintf(path, sizeof(path), "g++ %s", option);
	output = popen(path, "r"); // NOLINT(cert-env33-c): the command is the test's own
	assert_non_null(fgets(path, sizeof(path), output));
	assert_int_equal(pclose(output), 0);
	path[strcspn(path, "\n")] = '\0';
	return path;
}

int index_of_bytes(const struct buffer *bytes, struct index *index, struct error *err)
{
	AUTO_CLOSE int fd = memfd_create("index", 0);

	return index_build(bytes->data, bytes->size, fd, err) ?: index_map(fd, index, err);
}

void index_of_file(const char *path, struct index *index)
{
	AUTO(buffer_release) struct buffer bytes = {0};
	struct error err;

	assert_int_equal(io_read_file(&bytes, GIB, "%s", path), 0);
	assert_ok(index_of_bytes(&bytes, index, &err));
}
