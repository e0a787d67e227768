#include "symbols/cfi.h"

#include <dwarf.h>

#include "base/cleanup.h"
#include "base/map.h"

struct section_reader {
	struct elf_region region;
	bool is_debug_frame;
	const struct elf_file *file;
	struct cfi *cfi;
	struct map cie_by_offset; /* position + 1 */
};

static uint64_t read_number(struct cursor *in, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_fixed(in, 8);
	case DW_EH_PE_udata4:
		return cursor_fixed(in, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_fixed(in, 4);
	case DW_EH_PE_udata2:
		return cursor_fixed(in, 2);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_fixed(in, 2);
	case DW_EH_PE_uleb128:
		return cursor_varint(in);
	case DW_EH_PE_sleb128:
		return cursor_sleb128(in);
	default:
		cursor_fail(in);
		return 0;
	}
}

static uint64_t read_pointer(const struct elf_region *region, struct cursor *in, uint8_t encoding)
{
	uint64_t here = region->address + (in->at - region->bytes.at);
	uint64_t number = read_number(in, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return here + number;
	if (encoding & 0xf0)
		cursor_fail(in);
	return number;
}

/* Takes one entry from `in`, and leaves `ret_id` the field that tells a CIE from an FDE. */
static struct cursor take_entry(const struct section_reader *reader, struct cursor *in,
                                uint64_t *ret_id)
{
	uint64_t length = cursor_fixed(in, 4);
	bool is_wide = length == UINT32_MAX;
	struct cursor entry = cursor_slice(in, is_wide ? cursor_fixed(in, 8) : length);

	*ret_id = cursor_fixed(&entry, is_wide && reader->is_debug_frame ? 8 : 4);
	return entry;
}

static bool is_cie_id(const struct section_reader *reader, uint64_t id)
{
	return reader->is_debug_frame ? id == UINT32_MAX || id == UINT64_MAX : id == 0;
}

static void read_augmentation(const char *letters, struct cursor *data, struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_fixed(data, 1);
		else if (*letters == 'P')
			(void)read_number(data, cursor_fixed(data, 1));
		else if (*letters == 'L')
			(void)cursor_take(data, 1);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
	}
}

static bool read_cie(const struct section_reader *reader, uint64_t offset, struct cie *cie)
{
	struct cursor rest = reader->region.bytes, in;
	const char *augmentation;
	uint64_t id, version;

	(void)cursor_take(&rest, offset);
	in = take_entry(reader, &rest, &id);
	version = cursor_fixed(&in, 1);
	augmentation = cursor_string(&in);
	if (version >= 4)
		(void)cursor_take(&in, 2);
	cie->code_alignment = cursor_varint(&in);
	cie->data_alignment = cursor_sleb128(&in);
	cie->return_column = version == 1 ? cursor_fixed(&in, 1) : cursor_varint(&in);
	cie->has_augmentation_data = augmentation[0] == 'z';
	if (cie->has_augmentation_data) {
		struct cursor data = cursor_slice(&in, cursor_varint(&in));

		read_augmentation(augmentation + 1, &data, cie);
		in.failed |= data.failed;
	} else if (augmentation[0] && strcmp(augmentation, "S") != 0) {
		return false;
	}
	cie->is_signal_frame |= augmentation[0] == 'S';
	cie->program = in;
	return !in.failed && is_cie_id(reader, id);
}

/* The CIE's position, -ENOENT if there is none at that offset, or -ENOMEM. */
static int64_t find_cie(struct section_reader *reader, uint64_t offset)
{
	uintptr_t known = map_get(&reader->cie_by_offset, offset);
	struct cie cie = {0};

	if (known)
		return (int64_t)known - 1;
	if (!read_cie(reader, offset, &cie))
		return -ENOENT;
	if (ARRAY_PUSH(reader->cfi->cies, cie) < 0 ||
	    map_put(&reader->cie_by_offset, offset, reader->cfi->cies.count) < 0)
		return -ENOMEM;
	return (int64_t)reader->cfi->cies.count - 1;
}

/* Linkers leave the entries of discarded functions behind, at address 0 or thereabouts. */
static bool is_code(const struct elf_file *file, const struct fde *fde)
{
	ARRAY_FOREACH(segment, file->segments)
		if (elf_segment_is_code(segment) && fde->start >= segment->p_vaddr &&
		    fde->end - segment->p_vaddr <= segment->p_memsz)
			return fde->start && fde->start < fde->end;
	return false;
}

static int read_fde(struct section_reader *reader, struct cursor *in, uint64_t cie_offset)
{
	int64_t position = find_cie(reader, cie_offset);
	const struct cie *cie;
	struct fde fde = {.cie = position};

	if (position < 0)
		return position == -ENOMEM ? -ENOMEM : 0;
	cie = &reader->cfi->cies.items[position];
	fde.start = read_pointer(&reader->region, in, cie->pointer_encoding);
	fde.end = fde.start + read_number(in, cie->pointer_encoding);
	if (cie->has_augmentation_data)
		(void)cursor_take(in, cursor_varint(in));
	fde.program = in->at;
	fde.program_size = cursor_left(in);
	return in->failed || !is_code(reader->file, &fde) ? 0 : ARRAY_PUSH(reader->cfi->fdes, fde);
}

static int read_section(const struct elf_file *file, struct elf_region region, bool is_debug_frame,
                        struct cfi *cfi)
{
	struct section_reader reader = {region, is_debug_frame, file, cfi, {0}};
	struct cursor in = region.bytes;
	int result = 0;

	while (cursor_left(&in) && result == 0) {
		uint64_t id;
		struct cursor entry = take_entry(&reader, &in, &id);
		uint64_t id_offset = entry.at - 4 - region.bytes.at;

		if (!entry.failed && !is_cie_id(&reader, id))
			result = read_fde(&reader, &entry, is_debug_frame ? id : id_offset - id);
	}
	map_release(&reader.cie_by_offset);
	return result;
}

/* Without section headers, .eh_frame runs from where .eh_frame_hdr points to its terminator. */
static struct elf_region find_eh_frame_by_header(const struct elf_file *file)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	struct elf_region header, region = {cursor_over(NULL, 0), 0};
	struct cursor in;
	uint8_t encoding;

	if (!segment)
		return region;
	header = (struct elf_region){elf_file_at(file, segment->p_vaddr, 16), segment->p_vaddr};
	in = header.bytes;
	encoding = cursor_fixed(&in, 4) >> 8;
	region.address = read_pointer(&header, &in, encoding);
	if (in.failed)
		return region;
	in = region.bytes = elf_file_at(file, region.address, UINT64_MAX);
	for (uint64_t length; (length = cursor_fixed(&in, 4));)
		(void)cursor_take(&in, length);
	region.bytes.end = in.at;
	return region;
}

static int by_start(const void *a, const void *b)
{
	const struct fde *x = a, *y = b;

	return COMPARE(x->start, y->start) ?: COMPARE(x->cie, y->cie);
}

int cfi_read(const struct elf_file *file, struct cfi *cfi)
{
	size_t kept = 0;

	if (read_section(file, elf_file_section(file, ".eh_frame"), false, cfi) < 0 ||
	    (!cfi->fdes.count &&
	     read_section(file, find_eh_frame_by_header(file), false, cfi) < 0) ||
	    read_section(file, elf_file_section(file, ".debug_frame"), true, cfi) < 0 ||
	    (file->separate &&
	     read_section(file, elf_file_section(file->separate, ".debug_frame"), true, cfi) < 0))
		return -ENOMEM;
	ARRAY_SORT(cfi->fdes, by_start);
	ARRAY_FOREACH(fde, cfi->fdes)
		if (kept == 0 || fde->start >= cfi->fdes.items[kept - 1].end)
			cfi->fdes.items[kept++] = *fde;
	cfi->fdes.count = kept;
	return 0;
}

void cfi_release(struct cfi *cfi)
{
	ARRAY_FREE(cfi->cies);
	ARRAY_FREE(cfi->fdes);
}
