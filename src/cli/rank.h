/* Our place in a parallel job, as its launcher tells it in our own environment. */
#pragma once

#include "store/store.h"

struct rank {
	bool is_ranked;
	int64_t number;
	int64_t size, on_host; /* counts of ranks; 0 where the launcher does not say */
	struct buffer launch;  /* the same in all ranks of one launch, and in no other */
	uint64_t runs;         /* of this launch, that it has joined or passed over */
};

void rank_read(struct rank *ret);
void rank_release(struct rank *rank);

/*
 * Makes `run` this rank's part of a run that all ranks share: the launch's first that it has no
 * part in yet. Its windows are to be numbered from `*ret_sequence`.
 */
int rank_join_run(struct rank *rank, struct store *store, struct run *run, uint64_t *ret_sequence,
                  struct error *err);
