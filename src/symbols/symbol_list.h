/* Turns symbols, with their aliases and missing sizes, into one name for each range of code. */
#pragma once

#include "base/array.h"
#include "base/interner.h"
#include "symbols/index_writer.h"

struct symbol {
	uint64_t start, size; /* a size of 0 is unknown */
	uint64_t limit;       /* where its section ends */
	const char *name;     /* NULL for code known only from unwind information */
	bool is_local, is_label, is_resolver;
};

struct symbol_list {
	ARRAY(struct symbol) list;
	struct interner made_names; /* holds the names that are in no string table */
	/* If set, finds the true size of a function whose `size` is only a bound. */
	uint64_t (*measure)(const struct symbol *function, const void *context);
	const void *context;
	bool failed;
};

void symbol_list_add(struct symbol_list *functions, const struct symbol *function);
/* Sorts them, picks among aliases, and makes them disjoint, each with a size. */
void symbol_list_settle(struct symbol_list *functions);
/* The first settled function that ends after `address`, or the list's count. */
size_t symbol_list_first_after(const struct symbol_list *functions, uint64_t address);
void symbol_list_write(const struct symbol_list *functions, struct index_writer *writer);
void symbol_list_release(struct symbol_list *functions);

/* Negative if people know the first of two aliases better. */
int symbol_compare_aliases(const struct symbol *a, const struct symbol *b);
