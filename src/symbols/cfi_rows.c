/*
 * The interpreter of call frame programs (DWARF 5, section 6.4). It follows only what a walk
 * needs: the CFA, the return address, the stack and frame pointers, and rbx.
 * Expressions are matched against the few
 * shapes that toolchains write; any other gives RULE_UNSUPPORTED, never a guess.
 */
#include "symbols/cfi_rows.h"

#include <dwarf.h>

#include "symbols/arm64/arm64.h"

#define MAX_REMEMBERED 16
#define PLT_ENTRY_BYTES 16
#define CFA_AARCH64_NEGATE_RA_STATE_WITH_PC 0x2c

enum place {
	UNCHANGED,
	UNDEFINED,
	AT_CFA,
	AT_FP,
	IN_REGISTER,
	ELSEWHERE
};

struct saved {
	enum place place;
	int64_t value; /* the offset, or the register */
};

struct cfa {
	enum {
		CFA_UNSUPPORTED,
		CFA_PLAIN,
		CFA_PLT
	} form;
	uint64_t base;
	int64_t offset;
	uint8_t flags;
	uint8_t pushed_at; /* in a PLT entry, the offset from which one more word is on the stack */
};

struct row {
	struct cfa cfa;
	struct saved ra, sp, fp, bx;
};

struct machine {
	const struct cie *cie;
	struct cfi_rows out;
	bool made_frame, left_frame, starts_bare;
	uint64_t address, end;
	struct row row, initial, remembered[MAX_REMEMBERED];
	size_t depth;
};

static unsigned register_of(const struct machine *m, uint64_t dwarf_number)
{
	return architecture_register(m->out.architecture, dwarf_number);
}

static int8_t slot_of(struct saved saved)
{
	int64_t slot = saved.value / 8;

	if (saved.place == UNCHANGED)
		return SLOT_UNCHANGED;
	if ((saved.place != AT_CFA && saved.place != AT_FP) || saved.value % 8 || slot < INT8_MIN ||
	    slot >= SLOT_LOST)
		return SLOT_LOST;
	return (int8_t)slot;
}

/* In longjmp the CFA is the jump buffer, and the stack pointer to come is in a register. */
static union rule rule_of_jump(union rule rule, const struct row *row)
{
	if (rule.kind != RULE_RA_IN_REGISTER || row->sp.place != IN_REGISTER ||
	    (uint64_t)row->sp.value >= REG_COUNT)
		return (union rule){.kind = RULE_UNSUPPORTED};
	rule.base = row->sp.value;
	rule.fp_slot = rule.bx_slot = SLOT_LOST;
	return rule;
}

static int64_t wide_slot_of(struct saved saved)
{
	if (saved.place == UNCHANGED)
		return SLOT_UNCHANGED;
	return saved.place == AT_CFA && saved.value < 0 && saved.value % 8 == 0 ? saved.value / 8
	                                                                        : SLOT_LOST;
}

/* glibc's lazy binding leaves the two words that the PLT pushed out of its CFA. */
static struct row with_pushed_words(struct row row)
{
	if (row.ra.place == AT_CFA && row.ra.value == 8 && row.fp.place == UNCHANGED &&
	    row.cfa.offset < MAX_FRAME_BYTES) {
		row.cfa.offset += 16;
		row.ra.value -= 16;
	}
	return row;
}

static union rule rule_with_link_register(const struct machine *m)
{
	struct row whole = with_pushed_words(m->row);
	const struct row *row = &whole;
	bool is_moved = row->ra.place == IN_REGISTER;
	unsigned link = register_of(m, is_moved ? (uint64_t)row->ra.value : m->cie->return_column);
	union rule rule = arm64_rule(row->cfa.base, (int32_t)row->cfa.offset, wide_slot_of(row->fp),
	                             is_moved ? SLOT_UNCHANGED : wide_slot_of(row->ra));

	if (row->cfa.form != CFA_PLAIN || row->cfa.flags || row->sp.place != UNCHANGED ||
	    link == REG_COUNT)
		return (union rule){.kind = RULE_UNSUPPORTED};
	if (rule.kind == RULE_CFA && rule.ra_slot == SLOT_UNCHANGED && link != REG_LR) {
		rule.kind = RULE_RA_IN_REGISTER;
		rule.ra_register = link;
	}
	return rule;
}

static union rule rule_of(const struct machine *m)
{
	const struct row *row = &m->row;
	union rule rule = {.kind = RULE_CFA};

	if (m->cie->is_signal_frame)
		return (union rule){.kind = RULE_SIGNAL};
	if (row->ra.place == UNDEFINED)
		return (union rule){.kind = RULE_ROOT};
	if (row->cfa.form == CFA_UNSUPPORTED || row->cfa.base >= REG_COUNT ||
	    row->cfa.offset < INT32_MIN || row->cfa.offset > INT32_MAX - 8)
		return (union rule){.kind = RULE_UNSUPPORTED};
	if (m->out.architecture->has_link_register)
		return rule_with_link_register(m);
	if (row->ra.place == IN_REGISTER && (uint64_t)row->ra.value < REG_COUNT) {
		rule.kind = RULE_RA_IN_REGISTER;
		rule.ra_register = row->ra.value;
	} else if (row->ra.place != AT_CFA || row->ra.value != -8) {
		return (union rule){.kind = RULE_UNSUPPORTED};
	}
	if (row->sp.place != UNCHANGED)
		return rule_of_jump(rule, row);
	rule.base = row->cfa.base;
	rule.offset = (int32_t)row->cfa.offset;
	rule.flags = row->cfa.flags | (row->fp.place == AT_FP ? RULE_FP_BY_FP : 0) |
	             (row->bx.place == AT_FP ? RULE_BX_BY_FP : 0);
	rule.fp_slot = slot_of(row->fp);
	rule.bx_slot = slot_of(row->bx);
	return rule;
}

/* Closes the current row `bytes` further on. A PLT's one expression becomes two rows an entry. */
static void advance(struct machine *m, uint64_t bytes)
{
	uint64_t to = m->address + MIN(bytes, m->end - m->address);
	union rule rule = rule_of(m);

	if (!m->out.table) {
		bool has_frame = m->row.cfa.offset || m->row.ra.place != UNCHANGED;

		/* What was pushed before the function began cannot be read off its code. */
		m->starts_bare &= m->row.ra.place != AT_CFA || m->row.ra.value < 0;
		m->left_frame |= m->made_frame && !has_frame;
		m->starts_bare |= !m->made_frame && !has_frame && to > m->address;
		m->made_frame |= has_frame;
		m->address = to;
	}
	for (; m->out.mend && m->address < to;
	     m->address += MIN(to - m->address, m->out.architecture->instruction_unit))
		table_builder_add(m->out.table, m->address,
		                  m->out.mend(m->out.context, m->address, rule));
	if (m->row.cfa.form != CFA_PLT || rule.kind != RULE_CFA || to - m->address > 16 * MIB) {
		if (to > m->address)
			table_builder_add(m->out.table, m->address, rule);
		m->address = to;
	}
	for (; m->address < to; m->address++) {
		union rule own = rule;

		own.offset += m->address % PLT_ENTRY_BYTES >= m->row.cfa.pushed_at ? 8 : 0;
		table_builder_add(m->out.table, m->address, own);
	}
}

static struct saved *column(const struct machine *m, struct row *row, uint64_t reg)
{
	if (reg == m->cie->return_column)
		return &row->ra;
	reg = register_of(m, reg);
	if (reg == REG_SP)
		return &row->sp;
	if (reg == REG_FP)
		return &row->fp;
	return reg == REG_BX ? &row->bx : NULL;
}

static void save(struct machine *m, uint64_t reg, enum place place, int64_t value)
{
	struct saved *saved = column(m, &m->row, reg);

	if (saved)
		*saved = (struct saved){place, value};
}

static void restore(struct machine *m, uint64_t reg)
{
	const struct saved *initial = column(m, &m->initial, reg);

	if (initial)
		save(m, reg, initial->place, initial->value);
}

static int64_t scaled(const struct machine *m, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)m->cie->data_alignment);
}

static bool take_operator(struct cursor *in, uint8_t operator)
{
	return cursor_left(in) && *in->at == operator&& cursor_take(in, 1);
}

/* rsp + 8 + ((rip & 15) >= N) * 8, of which the first operator is already read. */
static bool is_plt_expression(struct cursor in, uint8_t *ret_pushed_at)
{
	static const uint8_t before[] = {DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and};
	static const uint8_t after[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};

	if (cursor_left(&in) != sizeof(before) + 1 + sizeof(after))
		return false;
	*ret_pushed_at = in.at[sizeof(before)] - DW_OP_lit0;
	return memcmp(in.at, before, sizeof(before)) == 0 && *ret_pushed_at < PLT_ENTRY_BYTES &&
	       memcmp(in.at + sizeof(before) + 1, after, sizeof(after)) == 0;
}

static struct cfa cfa_of_expression(const struct machine *m, struct cursor in)
{
	struct cfa cfa = {.form = CFA_PLAIN,
	                  .base = register_of(m, cursor_fixed(&in, 1) - DW_OP_breg0)};

	cfa.offset = cursor_sleb128(&in);
	if (is_plt_expression(in, &cfa.pushed_at)) {
		cfa.form = CFA_PLT;
		return cfa;
	}
	if (take_operator(&in, DW_OP_deref)) {
		cfa.flags = RULE_DEREF;
		if (take_operator(&in, DW_OP_plus_uconst)) {
			cfa.flags |= RULE_PLUS_WORD;
			in.failed |= cursor_varint(&in) != 8;
		}
	}
	if (in.failed || cursor_left(&in))
		cfa.form = CFA_UNSUPPORTED;
	return cfa;
}

static void save_by_expression(struct machine *m, uint64_t reg, struct cursor in)
{
	bool from_fp = take_operator(&in, DW_OP_breg0 + REG_FP);
	int64_t offset = cursor_sleb128(&in);

	save(m, reg, from_fp && !in.failed && !cursor_left(&in) ? AT_FP : ELSEWHERE, offset);
}

static void define_cfa(struct machine *m, uint64_t base, int64_t offset)
{
	m->row.cfa =
		(struct cfa){.form = CFA_PLAIN, .base = register_of(m, base), .offset = offset};
}

/* Returns false if the opcode is not one of those that name a register first. */
static bool run_register_opcode(struct machine *m, uint8_t opcode, struct cursor *in)
{
	uint64_t reg = cursor_varint(in);

	switch (opcode) {
	case DW_CFA_offset_extended:
		save(m, reg, AT_CFA, scaled(m, cursor_varint(in)));
		return true;
	case DW_CFA_offset_extended_sf:
		save(m, reg, AT_CFA, scaled(m, cursor_sleb128(in)));
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		save(m, reg, AT_CFA, scaled(m, -cursor_varint(in)));
		return true;
	case DW_CFA_restore_extended:
		restore(m, reg);
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		save(m, reg, opcode == DW_CFA_undefined ? UNDEFINED : UNCHANGED, 0);
		return true;
	case DW_CFA_register:
		save(m, reg, IN_REGISTER, (int64_t)cursor_varint(in));
		return true;
	case DW_CFA_expression:
		save_by_expression(m, reg, cursor_slice(in, cursor_varint(in)));
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		save(m, reg, ELSEWHERE, cursor_sleb128(in));
		return true;
	case DW_CFA_val_expression:
		(void)cursor_take(in, cursor_varint(in));
		save(m, reg, ELSEWHERE, 0);
		return true;
	case DW_CFA_def_cfa:
		define_cfa(m, reg, (int64_t)cursor_varint(in));
		return true;
	case DW_CFA_def_cfa_sf:
		define_cfa(m, reg, scaled(m, cursor_sleb128(in)));
		return true;
	case DW_CFA_def_cfa_register:
		if (m->row.cfa.form == CFA_PLAIN && !m->row.cfa.flags)
			m->row.cfa.base = register_of(m, reg);
		else
			m->row.cfa.form = CFA_UNSUPPORTED;
		return true;
	default:
		return false;
	}
}

static void set_cfa_offset(struct machine *m, int64_t offset)
{
	if (m->row.cfa.form != CFA_PLAIN || m->row.cfa.flags)
		m->row.cfa.form = CFA_UNSUPPORTED;
	m->row.cfa.offset = offset;
}

static bool run_opcode(struct machine *m, uint8_t opcode, struct cursor *in)
{
	switch (opcode) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(m, cursor_fixed(in, 1U << (opcode - DW_CFA_advance_loc1)) *
		                   m->cie->code_alignment);
		return true;
	case DW_CFA_remember_state:
		if (m->depth == MAX_REMEMBERED)
			return false;
		m->remembered[m->depth++] = m->row;
		return true;
	case DW_CFA_restore_state:
		if (m->depth == 0)
			return false;
		m->row = m->remembered[--m->depth];
		return true;
	case DW_CFA_def_cfa_offset:
		set_cfa_offset(m, (int64_t)cursor_varint(in));
		return true;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(m, scaled(m, cursor_sleb128(in)));
		return true;
	case DW_CFA_def_cfa_expression:
		m->row.cfa = cfa_of_expression(m, cursor_slice(in, cursor_varint(in)));
		return true;
	/* A walk takes the signature off every return address, so it need not know which have one.
	 */
	case DW_CFA_AARCH64_negate_ra_state:
	case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
		return m->out.architecture->has_link_register;
	case DW_CFA_GNU_args_size:
		(void)cursor_varint(in);
		return true;
	default:
		return run_register_opcode(m, opcode, in);
	}
}

static bool run(struct machine *m, struct cursor in)
{
	while (cursor_left(&in)) {
		uint8_t opcode = cursor_fixed(&in, 1), operand = opcode & 0x3f;

		if ((opcode & 0xc0) == DW_CFA_advance_loc)
			advance(m, operand * m->cie->code_alignment);
		else if ((opcode & 0xc0) == DW_CFA_offset)
			save(m, operand, AT_CFA, scaled(m, cursor_varint(&in)));
		else if ((opcode & 0xc0) == DW_CFA_restore)
			restore(m, operand);
		else if (!run_opcode(m, opcode, &in))
			return false;
	}
	return !in.failed;
}

static void run_entry(struct machine *m, const struct cfi *cfi, const struct fde *fde,
                      const struct cfi_rows *rows)
{
	bool understood;

	/* Not an initialiser: clearing the remembered rows would cost more than most programs. */
	m->cie = &cfi->cies.items[fde->cie];
	m->out = *rows;
	m->made_frame = m->left_frame = m->starts_bare = false;
	m->address = fde->start;
	m->end = fde->end;
	m->depth = 0;
	m->initial = m->row = (struct row){0};
	understood = run(m, m->cie->program);
	m->initial = m->row;
	if (!understood || !run(m, cursor_over(fde->program, fde->program_size)))
		m->row = (struct row){0};
	advance(m, UINT64_MAX);
}

void cfi_add_rows(const struct cfi *cfi, const struct fde *fde, const struct cfi_rows *rows)
{
	struct machine m;

	run_entry(&m, cfi, fde, rows);
}

bool cfi_lacks_epilogues(const struct cfi *cfi, const struct fde *fde,
                         const struct architecture *architecture)
{
	struct machine m;

	run_entry(&m, cfi, fde, &(struct cfi_rows){.architecture = architecture});
	return m.starts_bare && m.made_frame && !m.left_frame;
}
