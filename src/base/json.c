#include "base/json.h"

#include <math.h>

#include "base/decimal.h"
#include "base/text.h"
#include "base/time_text.h"

static void put_quoted(struct buffer *out, const char *text)
{
	const char *plain = text;

	buffer_putc(out, '"');
	while (*text) {
		uint32_t code = 0xfffd;
		size_t length = (uint8_t)*text < 0x80 ? (code = (uint8_t)*text, 1)
		                                      : text_decode_utf8(text, &code);
		bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);

		if (length && !is_control && code != '"' && code != '\\') {
			text += length;
			continue;
		}
		buffer_append(out, plain, text - plain);
		buffer_printf(out, code == '"' || code == '\\' ? "\\%c" : "\\u%04x", code);
		plain = text += length ?: 1;
	}
	buffer_append(out, plain, text - plain);
	buffer_putc(out, '"');
}

/* No value ends in an opening bracket, so the last byte tells whether a comma is due. */
static void put_key(struct buffer *out, const char *key)
{
	if (out->size && !strchr("{[", out->data[out->size - 1]))
		buffer_putc(out, ',');
	if (key) {
		put_quoted(out, key);
		buffer_putc(out, ':');
	}
}

void json_open(struct buffer *out, const char *key, char bracket)
{
	put_key(out, key);
	buffer_putc(out, bracket);
}

void json_close(struct buffer *out, char bracket)
{
	buffer_putc(out, bracket);
}

void json_string(struct buffer *out, const char *key, const char *text)
{
	put_key(out, key);
	if (text)
		put_quoted(out, text);
	else
		buffer_puts(out, "null");
}

void json_integer(struct buffer *out, const char *key, int64_t value)
{
	json_decimal(out, key, value, 0);
}

void json_decimal(struct buffer *out, const char *key, int64_t value, unsigned scale)
{
	put_key(out, key);
	decimal_put(out, value, scale);
}

void json_real(struct buffer *out, const char *key, double value)
{
	put_key(out, key);
	if (fabs(value) < 1e15 && value == trunc(value))
		decimal_put(out, (int64_t)value, 0);
	else if (isfinite(value))
		buffer_printf(out, "%.15g", value);
	else
		buffer_puts(out, "null");
}

void json_bool(struct buffer *out, const char *key, bool value)
{
	put_key(out, key);
	buffer_puts(out, value ? "true" : "false");
}

void json_null(struct buffer *out, const char *key)
{
	json_string(out, key, NULL);
}

void json_time(struct buffer *out, const char *key, int64_t time)
{
	json_string(out, key, time_text(time).text);
}
