/*
 * An untrusted ELF file in memory. Section headers are a convenience: a running program needs
 * none, so whatever can be found through the program headers still is when they are gone.
 */
#pragma once

#include <gelf.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "symbols/index.h"

struct architecture;

struct elf_file {
	Elf *elf;
	const uint8_t *bytes;
	size_t size;
	GElf_Ehdr header;
	const struct architecture *architecture; /* NULL if its code cannot be read */
	ARRAY(GElf_Phdr) segments;
	ARRAY(void *) unpacked;          /* sections that libelf could not unpack itself */
	const struct elf_file *separate; /* its debug file, or NULL */
};

/* Some bytes of the file and the address of the first. `bytes` is empty when there are none. */
struct elf_region {
	struct cursor bytes;
	uint64_t address;
};

/* The bytes must be writable (a private mapping will do) and outlive `file`. */
int elf_file_open(struct elf_file *file, void *bytes, size_t size, struct error *err);
void elf_file_close(struct elf_file *file);

static inline bool elf_segment_is_code(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
/* From `address` to the end of the segment that loads it, or `limit` bytes if that is less. */
struct cursor elf_file_at(const struct elf_file *file, uint64_t address, uint64_t limit);
/* Uncompressed. */
struct elf_region elf_file_section(const struct elf_file *file, const char *name);
/* The value of a tag in the dynamic segment, or 0. */
uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag);
/* "" when it has none. */
void elf_file_build_id(const struct elf_file *file, char hex[BUILD_ID_HEX_SIZE]);
