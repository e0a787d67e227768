#include "cli/rank.h"

#include <inttypes.h>
#include <sys/socket.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/io.h"
#include "base/text.h"
#include "collect/scope.h"

/* A window's number has the rank above this many bits. */
#define RANK_SHIFT 40
#define MAX_RANK ((1 << (63 - RANK_SHIFT)) - 2)

/* Within a Slurm step, mpirun starts ranks of its own, so Slurm's numbers come last. */
static const struct launcher {
	const char *rank, *sizes[2], *on_host[2];
	const char *needs;
} launchers[] = {
	{"OMPI_COMM_WORLD_RANK",
         {"OMPI_COMM_WORLD_SIZE"},
         .on_host = {"OMPI_COMM_WORLD_LOCAL_SIZE"}},
	{"PMI_RANK", {"PMI_SIZE"}, .on_host = {"MPI_LOCALNRANKS", "PMI_LOCAL_SIZE"}},
	{"PMIX_RANK", .sizes = {"PMI_SIZE", "SLURM_STEP_NUM_TASKS"}},
	/* A batch script has a SLURM_PROCID too, but is no step. */
	{"SLURM_PROCID", {"SLURM_STEP_NUM_TASKS"}, .needs = "SLURM_STEP_ID"},
};

static int64_t number_in(const char *variable, int64_t max, int64_t otherwise)
{
	const char *text = variable ? getenv(variable) : NULL;

	if (text)
		(void)text_to_number(text, 0, max, &otherwise);
	return otherwise;
}

static int64_t count_in(const char *const variables[2])
{
	return number_in(variables[0], MAX_RANK + 1, number_in(variables[1], MAX_RANK + 1, 0));
}

static bool put_variables(struct buffer *out, const char *const *names)
{
	size_t before = out->size;

	for (; *names; names++)
		if (getenv(*names))
			buffer_printf(out, "%s=%s\n", *names, getenv(*names));
	return out->size > before;
}

/* MPICH names no job, but on each host one process starts the ranks and holds their sockets. */
static void put_starter(struct buffer *out)
{
	enum {
		FIELDS_FROM_COMM_TO_START_TIME = 20
	};
	AUTO(buffer_release) struct buffer boot = {0};
	struct ucred peer = {0};
	socklen_t size = sizeof(peer);
	pid_t pid;

	(void)getsockopt((int)number_in("PMI_FD", INT32_MAX, -1), SOL_SOCKET, SO_PEERCRED, &peer,
	                 &size);
	pid = peer.pid ?: getppid();
	(void)io_read_file(&boot, KIB, "/proc/sys/kernel/random/boot_id");
	buffer_printf(out, "%s%d %" PRIu64 "\n", buffer_text(&boot), pid,
	              proc_stat_number(pid, FIELDS_FROM_COMM_TO_START_TIME));
}

static void name_launch(struct rank *rank)
{
	static const char *const jobs[] = {"PMIX_NAMESPACE",
	                                   "OMPI_MCA_ess_base_jobid",
	                                   "OMPI_MCA_orte_precondition_transports",
	                                   "PMI_JOBID",
	                                   "PALS_APID",
	                                   "FLUX_JOB_ID",
	                                   NULL};
	static const char *const step[] = {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID",
	                                   "SLURM_RESTART_COUNT", NULL};

	if (put_variables(&rank->launch, jobs))
		return;
	if (getenv("SLURM_STEP_ID") && number_in("SLURM_PROCID", MAX_RANK, -1) == rank->number &&
	    !getenv("MPI_LOCALNRANKS"))
		(void)put_variables(&rank->launch, step);
	else
		put_starter(&rank->launch);
}

void rank_read(struct rank *ret)
{
	for (const struct launcher *at = launchers; at < launchers + COUNT_OF(launchers); at++) {
		int64_t number = number_in(at->rank, MAX_RANK, -1);
		int64_t hosts = number_in("SLURM_STEP_NUM_NODES", MAX_RANK, 0);

		if (number < 0 || (at->needs && !getenv(at->needs)))
			continue;
		*ret = (struct rank){true, number, count_in(at->sizes),
		                     .on_host = count_in(at->on_host)};
		if (!ret->on_host && hosts)
			ret->on_host = (ret->size + hosts - 1) / hosts;
		name_launch(ret);
		return;
	}
}

void rank_release(struct rank *rank)
{
	buffer_release(&rank->launch);
}

int rank_join_run(struct rank *rank, struct store *store, struct run *run, uint64_t *ret_sequence,
                  struct error *err)
{
	uint64_t first = (uint64_t)rank->number << RANK_SHIFT, offset;
	AUTO(buffer_release) struct buffer name = {0};
	uint8_t random[RUN_ID_SIZE];
	int is_taken;

	buffer_printf(&name, "%s%s", buffer_text(&rank->launch), run->save.name ?: "");
	if (name.failed || rank->launch.failed)
		return error_nomem(err);
	run->parts = rank->size ?: UNKNOWN_PARTS;
	do {
		XXH128_canonical_t id;

		XXH128_canonicalFromHash(&id,
		                         XXH3_128bits_withSeed(name.data, name.size, rank->runs++));
		memcpy(run->id, id.digest, RUN_ID_SIZE);
		is_taken = store_join_run(store, run, first, first + (1ULL << RANK_SHIFT), err);
	} while (is_taken > 0);
	if (is_taken < 0 || run_id_generate(random, err) < 0)
		return err->code;
	/* Should two launches ever look alike, no window is taken for a copy of another. */
	memcpy(&offset, random, sizeof(offset));
	*ret_sequence = first + offset % (1ULL << (RANK_SHIFT - 1));
	return 0;
}
