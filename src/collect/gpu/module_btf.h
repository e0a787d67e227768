#pragma once

/*
 * A descriptor of one BTF file with the types of the kernel and of `module`, or a negative errno.
 * Left to itself libbpf reads those of every module, and needs CAP_SYS_ADMIN for it, which the
 * collector no longer has when a driver arrives late.
 */
int module_btf_open(const char *module);
