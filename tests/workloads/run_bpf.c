// Usage: run_bpf NAME SECONDS. Spends its time in a BPF program of that name, attached to nothing.
#include "burn.h"
#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>

#define LENGTH 2000

int main(int argc, char **argv)
{
	static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
	char packet[64] = "";
	struct bpf_test_run_opts run = {sizeof(run), .data_in = packet,
	                                .data_size_in = sizeof(packet), .repeat = 1000};
	int program;

	for (int i = 1; i < LENGTH; i++)
		code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
	code[LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
	program = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, argv[1], "GPL", code, LENGTH, NULL);
	puts("loaded");
	fflush(stdout);
	FOR_CPU_SECONDS(atof(argv[2]))
		if (bpf_prog_test_run_opts(program, &run))
			return 1;
}
