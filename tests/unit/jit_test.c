#include "unit.h"

#include <sys/mman.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "collect/jit/feed.h"
#include "symbols/architecture.h"
#include "symbols/jit_name.h"

#define RUNNING ((struct lifetime){0, INT64_MAX})

static const char *name_at(const struct jit_table *table, uint64_t address, int64_t time)
{
	const struct jit_code *code = jit_table_find(table, address, time);

	return code ? interner_text(&table->strings, code->name) : "";
}

static const struct jit_code *find_slowly(const struct jit_table *table, uint64_t address,
                                          int64_t time)
{
	const struct jit_code *found = NULL;

	ARRAY_FOREACH(code, table->codes)
		if (address - code->start < code->size && (code->time <= time || !found))
			found = code;
	return found;
}

TEST(lookups_agree_with_a_plain_search)
{
	AUTO(jit_table_release) struct jit_table table = {0};
	uint32_t name = jit_table_string(&table, "f", 1);
	uint64_t seed = 1;

	for (int time = 0; time < 1000; time++)
		jit_table_add(&table,
		              (struct jit_code){
				      .start = random_below(&seed, 1 << 20),
				      .size = 1 + random_below(&seed, 1 << random_below(&seed, 17)),
				      .time = time,
				      .name = name});
	for (int i = 0; i < 20000; i++) {
		uint64_t address = random_below(&seed, 1 << 20);
		int64_t time = (int64_t)random_below(&seed, 1100);

		assert_ptr_equal(jit_table_find(&table, address, time),
		                 find_slowly(&table, address, time));
	}
}

TEST(shrinking_forgets_replaced_code_before_old_code)
{
	AUTO(jit_table_release) struct jit_table table = {0};
	struct jit_code code = {
		.start = 4096, .size = 16, .name = jit_table_string(&table, "old", 3)};
	size_t bytes;

	jit_table_add(&table, code);
	code.name = jit_table_string(&table, "new", 3);
	for (code.start = 8192; code.time < 1000; code.time++)
		jit_table_add(&table, code);
	assert_false(jit_table_shrink(&table));
	assert_int_equal(table.codes.count, 2);
	assert_string_equal(name_at(&table, 4096, 0), "old");

	for (int i = 0; i < 1000; i++, code.start += 16)
		jit_table_add(&table, code);
	bytes = jit_table_bytes(&table);
	assert_true(jit_table_shrink(&table));
	assert_true(jit_table_bytes(&table) <= bytes / 2);
	assert_string_equal(name_at(&table, 4096, 0), "");
	assert_string_equal(name_at(&table, code.start - 1, 0), "new");
}

TEST(perf_maps_are_read_as_runtimes_write_them)
{
	static const char text[] = "\xef\xbb\xbf"
				   "1000 10 with  spaces\r\n"
				   "junk\n\n"
				   "0x0000000000002000 0x0000000000000010 void A.b()\n"
				   "3000 0 empty\n"
				   "10000000000003000 10 overflowing\n"
				   "\0\0\0"
				   "4A00\t1f\tafter a hole\n"
				   "5000 10 unfinis";
	AUTO(jit_table_release) struct jit_table table = {0};
	size_t used =
		perf_map_read(&(struct perf_map_reader){0}, &table, text, sizeof(text) - 1, 0, 0);

	assert_string_equal(text + used, "5000 10 unfinis");
	assert_int_equal(table.codes.count, 3);
	assert_string_equal(name_at(&table, 0x100f, 0), "with  spaces");
	assert_string_equal(name_at(&table, 0x1010, 0), "");
	assert_string_equal(name_at(&table, 0x2000, 0), "void A.b()");
	assert_string_equal(name_at(&table, 0x4a1e, 0), "after a hole");
}

TEST(tiers_share_a_name)
{
	static const struct {
		const char *announced, *name, *file;
		uint32_t line;
	} cases[] = {
		{"JS:*price /srv/my shop/a.js:12:3", "price", "/srv/my shop/a.js", 12},
		{"JS:^price file:///srv/a.mjs:12:3", "price", "/srv/a.mjs", 12},
		{"LazyCompile:~get size node:fs:7", "get size", "node:fs", 7},
		{"JS:+ /srv/a.js:5:1", "(anonymous a.js:5)", "/srv/a.js", 5},
		{"RegExp:a b:1", "RegExp:a b:1", "", 0},
		{"int32[] [App] Shop::Price(int32[])[OptimizedTier1]",
	         "int32[] [App] Shop::Price(int32[])", "", 0},
		{"void Shop.price(int[])", "void Shop.price(int[])", "", 0},
	};
	struct jit_name_room room;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct frame frame = jit_name_frame(cases[i].announced, &room);

		assert_string_equal(frame.name, cases[i].name);
		assert_string_equal(frame.file ?: "", cases[i].file);
		assert_int_equal(frame.line, cases[i].line);
	}
}

static void put_record(struct buffer *dump, uint32_t id, uint64_t time, const void *body,
                       size_t size, size_t padding)
{
	buffer_append(dump, (uint32_t[]){id, 16 + size + padding}, 8);
	buffer_append(dump, &time, 8);
	buffer_append(dump, body, size);
	while (padding--)
		buffer_putc(dump, 0);
}

TEST(jitdumps_give_times_moves_and_lines)
{
	const struct jitdump_times times = {.earliest = 1, .latest = 100, .guess = 90};
	AUTO(jit_table_release) struct jit_table table = {0};
	AUTO(buffer_release) struct buffer dump = {0};
	struct jitdump_reader reader = {0};
	const struct jit_line *line;
	size_t used = 0;

	buffer_append(&dump, (uint32_t[10]){0x4a695444, 1, 40, 62, 0, 7}, 40);
	put_record(&dump, 2, 10, (uint64_t[]){0x1000, 1, 0x1008, 42, 's'}, 40, 0);
	put_record(&dump, 0, 10, (uint64_t[]){7, 0, 0x1000, 16, 0, 'a'}, 48,
	           2 * JITDUMP_MAX_RECORD);
	put_record(&dump, 1, 20, (uint64_t[]){7, 0, 0x1000, 0x2000, 16, 0}, 48, 0);
	put_record(&dump, 0, 30, (uint64_t[]){8, 0, 0x2000, 16, 0, 'x'}, 48, 0);
	put_record(&dump, 0, 1ULL << 50, (uint64_t[]){7, 0, 0x2000, 16, 0, 'b'}, 48, 0);
	for (size_t size = 0; size <= dump.size; size++)
		used += jitdump_read(&reader, &table, dump.data + used, size - used, &times);

	assert_int_equal(used, dump.size);
	assert_string_equal(name_at(&table, 0x1000, 19), "a");
	assert_string_equal(name_at(&table, 0x1000, 20), "");
	assert_string_equal(name_at(&table, 0x2000, 89), "a");
	assert_string_equal(name_at(&table, 0x2000, 90), "b");
	assert_null(jit_table_line(&table, jit_table_find(&table, 0x2000, 20), 0x2007));
	line = jit_table_line(&table, jit_table_find(&table, 0x2000, 20), 0x2008);
	assert_int_equal(line->line, 42);
	assert_string_equal(interner_text(&table.strings, line->file), "s");
}

static struct feed feed_of(const char *text, size_t size)
{
	struct feed feed = {.fd = -1};

	feed_open(&feed, memfd_create("map", 0), &(struct stat){0});
	assert_int_equal(io_write_all(feed.fd, text, size), 0);
	return feed;
}

TEST(an_earlier_programs_lines_are_skipped_and_a_later_ones_file_is_left)
{
	AUTO(feed_release) struct feed feed = feed_of("10 1 stale\n", 11);
	int64_t now = monotonic_now();

	(void)feed_step(&feed, (struct lifetime){now + NS_PER_HOUR, INT64_MAX});
	assert_int_equal(io_write_all(feed.fd, "20 1 own\n", 9), 0);
	(void)feed_step(&feed, RUNNING);
	assert_int_equal(pwrite(feed.fd, "20 1 of the next program\n", 25, 0), 25);
	(void)feed_step(&feed, (struct lifetime){0, now - NS_PER_SECOND});
	assert_string_equal(name_at(&feed.table, 0x10, INT64_MAX), "");
	assert_string_equal(name_at(&feed.table, 0x20, INT64_MAX), "own");
}

TEST(an_endless_file_is_read_in_steps_and_then_slowly)
{
	AUTO(feed_release) struct feed feed = feed_of("", 0);
	int steps = 0;

	for (int i = 0; i < 600; i++)
		assert_int_equal(dprintf(feed.fd, "%4000d", i), 4000);
	for (; !feed.is_throttled && steps < 100000; steps++) {
		int64_t before = feed.offset;

		(void)feed_step(&feed, RUNNING);
		assert_true(feed.offset - before <= (int64_t)MIB);
		if (!feed.is_behind)
			feed_open(&feed, dup(feed.fd), &(struct stat){0});
	}
	assert_true(feed.is_throttled);
}

#define RETURN_WORD(code) architecture_x86_64.find_return(cursor_over(code, sizeof(code) - 1))

TEST(the_return_address_is_found_where_there_is_no_frame)
{
	/* test eax, eax; jne away; push rbp; mov rbp, rsp */
	assert_int_equal(RETURN_WORD("\x85\xc0\x75\x70\x55\x48\x89\xe5"), 0);
	assert_int_equal(RETURN_WORD("\x48\x89\xe5"), 1);
	/* mov [rsp+16], rbp; mov rbp, rsp; add rbp, 16 */
	assert_int_equal(RETURN_WORD("\x48\x89\x6c\x24\x10\x48\x8b\xec\x48\x83\xc5\x10"), 3);
	assert_int_equal(RETURN_WORD("\x48\x83\xc5\x10"), FRAMELESS_UNSOUND);
	/* je on; jmp away; on: jmp [rbx+0x40] */
	assert_int_equal(RETURN_WORD("\x74\x02\xeb\x70\xff\x63\x40"), 0);
	/* ret; pop rbp, ret; call, ret; a loop; pop rax, push rax, push rbp, mov rbp, rsp */
	assert_int_equal(RETURN_WORD("\xc3"), 0);
	assert_int_equal(RETURN_WORD("\x5d\xc3"), FRAMELESS_NO);
	assert_int_equal(RETURN_WORD("\xff\xd7\xc3"), FRAMELESS_NO);
	assert_int_equal(RETURN_WORD("\xeb\xfe"), FRAMELESS_NO);
	assert_int_equal(RETURN_WORD("\x58\x50\x55\x48\x8b\xec"), FRAMELESS_NO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lookups_agree_with_a_plain_search),
		cmocka_unit_test(shrinking_forgets_replaced_code_before_old_code),
		cmocka_unit_test(perf_maps_are_read_as_runtimes_write_them),
		cmocka_unit_test(tiers_share_a_name),
		cmocka_unit_test(the_return_address_is_found_where_there_is_no_frame),
		cmocka_unit_test(jitdumps_give_times_moves_and_lines),
		cmocka_unit_test(
			an_earlier_programs_lines_are_skipped_and_a_later_ones_file_is_left),
		cmocka_unit_test(an_endless_file_is_read_in_steps_and_then_slowly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
