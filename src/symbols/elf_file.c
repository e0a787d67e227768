#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>

#include "base/text.h"
#include "symbols/architecture.h"

#define MAX_SEGMENTS 4096

static bool read_headers(struct elf_file *file)
{
	size_t count;

	file->elf = elf_memory((char *)file->bytes, file->size);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header) ||
	    elf_getphdrnum(file->elf, &count) < 0)
		return false;
	for (size_t i = 0; i < MIN(count, MAX_SEGMENTS); i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(file->elf, i, &segment) ||
		    ARRAY_PUSH(file->segments, segment) < 0)
			return false;
	}
	return true;
}

int elf_file_open(struct elf_file *file, void *bytes, size_t size, struct error *err)
{
	Elf64_Ehdr *header = bytes;

	*file = (struct elf_file){.bytes = bytes, .size = size};
	(void)elf_version(EV_CURRENT);
	if (size < sizeof(*header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return error_set(err, -ENOEXEC, "it is not an ELF file");
	file->architecture = architecture_of(header->e_machine);
	if (file->architecture && header->e_phentsize == sizeof(Elf64_Phdr)) {
		/* The kernel runs a file whatever these say. */
		header->e_ident[EI_CLASS] = ELFCLASS64;
		header->e_ident[EI_DATA] = ELFDATA2LSB;
		header->e_ident[EI_VERSION] = EV_CURRENT;
	}
	if (read_headers(file))
		return 0;
	elf_file_close(file);
	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	if (read_headers(file))
		return 0;
	elf_file_close(file);
	return error_set(err, -EBADMSG, "its ELF headers are malformed");
}

void elf_file_close(struct elf_file *file)
{
	(void)elf_end(file->elf);
	file->elf = NULL;
	ARRAY_FREE(file->segments);
	ARRAY_FOREACH(bytes, file->unpacked)
		free(*bytes);
	ARRAY_FREE(file->unpacked);
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	ARRAY_FOREACH(segment, file->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

struct cursor elf_file_at(const struct elf_file *file, uint64_t address, uint64_t limit)
{
	ARRAY_FOREACH(segment, file->segments) {
		uint64_t into = address - segment->p_vaddr, offset = segment->p_offset + into;

		if (segment->p_type != PT_LOAD || into >= segment->p_filesz || offset >= file->size)
			continue;
		limit = MIN(limit, segment->p_filesz - into);
		return cursor_over(file->bytes + offset, MIN(limit, file->size - offset));
	}
	return cursor_over(NULL, 0);
}

struct elf_region elf_file_section(const struct elf_file *file, const char *name)
{
	size_t names = 0;

	(void)elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		const char *own_name;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;
		own_name = elf_strptr(file->elf, names, header.sh_name);
		if (!own_name || !text_equal(own_name, name))
			continue;
		if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
			continue;
		data = elf_getdata(section, NULL);
		if (data)
			return (struct elf_region){cursor_over(data->d_buf, data->d_size),
			                           header.sh_addr};
	}
	return (struct elf_region){cursor_over(NULL, 0), 0};
}

uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	struct cursor entries;

	if (!segment || file->header.e_ident[EI_CLASS] != ELFCLASS64)
		return 0;
	entries = elf_file_at(file, segment->p_vaddr, segment->p_filesz);
	for (;;) {
		int64_t own_tag = (int64_t)cursor_fixed(&entries, 8);
		uint64_t value = cursor_fixed(&entries, 8);

		if (own_tag == tag || own_tag == DT_NULL)
			return own_tag == tag ? value : 0;
	}
}

void elf_file_build_id(const struct elf_file *file, char hex[BUILD_ID_HEX_SIZE])
{
	const void *id = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

	hex[0] = '\0';
	for (ssize_t i = 0; i < size && i < BUILD_ID_HEX_SIZE / 2; i++)
		(void)snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
}
