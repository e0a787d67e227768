// Usage: measure FILE COMMAND... Writes what the command and its descendants used, as JSON.
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	struct timespec start, end;
	struct rusage usage;
	int status;
	FILE *out;

	clock_gettime(CLOCK_MONOTONIC, &start);
	if (fork() == 0)
		_exit(execvp(argv[2], argv + 2));
	wait4(-1, &status, 0, &usage);
	clock_gettime(CLOCK_MONOTONIC, &end);
	out = fopen(argv[1], "w");
	fprintf(out, "{\"cpu\": %f, \"wall\": %f, \"peakBytes\": %ld}\n",
	        seconds(usage.ru_utime) + seconds(usage.ru_stime),
	        end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9,
	        usage.ru_maxrss * 1024);
	return fclose(out) || status;
}
