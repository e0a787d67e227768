#include "markers/api.h"

#include <inttypes.h>
#include <stdio.h>

#include "markers/api_abi.h"

#define NAME_BYTES 1024
#define LONGEST_CHARACTER 4

marker_name api_domain_name(const char *api, const char *own)
{
	char text[NAME_BYTES];

	if (!own || !*own)
		return marker_intern(api);
	(void)snprintf(text, sizeof(text), "%s:%s", api, own);
	return marker_intern(text);
}

static size_t encode_utf8(uint32_t code, char *to)
{
	static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
	size_t size;

	if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		code = 0xfffd;
	size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	for (size_t at = size - 1; at > 0; at--, code >>= 6)
		to[at] = (char)(0x80 | (code & 0x3f));
	to[0] = (char)(leads[size] | code);
	return size;
}

marker_name api_wide_name(const wchar_t *text)
{
	char bytes[NAME_BYTES];
	size_t size = 0;

	if (!text)
		return 0;
	while (*text && size + LONGEST_CHARACTER <= sizeof(bytes))
		size += encode_utf8((uint32_t)*text++, bytes + size);
	return marker_intern_bytes(bytes, size);
}

marker_name api_code_name(const char *kind, uintptr_t address)
{
	/* Formatting costs more than a small OpenMP task does. */
	static __thread struct {
		const char *kind;
		uintptr_t address;
		marker_name name;
	} recent[16];
	__typeof__(&recent[0]) entry = &recent[(address ^ address >> 4 ^ address >> 8) % 16];
	char text[64];

	if (entry->kind != kind || entry->address != address) {
		(void)snprintf(text, sizeof(text), "%s" MARKER_CODE_SIGN "%" PRIxPTR, kind,
		               address);
		entry->kind = kind;
		entry->address = address;
		entry->name = marker_intern(text);
	}
	return entry->name;
}
