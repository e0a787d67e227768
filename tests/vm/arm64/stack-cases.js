// The programs of tests/workloads/stacks, in several settings.
import fs from 'node:fs';
import path from 'node:path';
import { STACK_CASES, StackCase } from '../../lib/stack-cases.js';
import { Stacks } from '../../lib/stacks.js';
import { ARM64_ROOT } from '../kernels.js';
import { crossToolchain } from './toolchain.js';

const SIGNED = '-mbranch-protection=standard';
const CORE = ['callback.c', 'deep.c', 'lld.c', 'nopie.c', 'split.c', 'static.c', 'syscall.c', 'threads.cc', 'signal.c'];
// These need their indexes at once, which take long to make on the guest's one CPU. They run twice.
const WARMED = ['alternate_stack', 'python'];
const SETTINGS = [
  { name: 'plain', about: 'as it is', files: STACK_CASES },
  { name: 'signed', about: 'with signed return addresses', compile: SIGNED,
    files: [...CORE, 'jumps.cc', 'short_calls.c', 'no_cfi.case', 'stripped.c'] },
  { name: 'copy', about: 'signed with the B key, from a copy', compile: '-mbranch-protection=pac-ret+leaf+b-key', flags: '--unwind copy',
    files: ['callback.c', 'syscall.c', 'signal.c'] },
  { name: 'a72', about: 'on a CPU that cannot sign', compile: SIGNED, cpuModel: 'cortex-a72', files: ['callback.c'] },
  { name: '16k', about: 'with pages of 16 KiB', compile: SIGNED, kernel: 'arm64-16k',
    files: ['lld.c', 'syscall.c', 'signal.c', 'vdso.c', 'large_frames.c', 'threads.cc'] },
];
const NEEDED = {
  sqlite3: { programs: ['sqlite3'] },
  'musl-gcc': { files: { '/lib/ld-musl-aarch64.so.1': path.join(ARM64_ROOT, 'lib/ld-musl-aarch64.so.1') } },
  '/usr/bin/python3': {
    programs: ['python3'],
    files: Object.fromEntries(['/usr/bin/python3', '/usr/lib/python3.11'].map((file) => [file, path.join(ARM64_ROOT, file)])),
  },
};

/** A script that records a command in `folder`, and leaves its stacks in the file "folded". */
export function recordScript(folder, command, flags = '') {
  return `cd ${folder}; export XDG_CACHE_HOME=/cache FLAMEWELL_DB=/tmp/db
    flamewell record ${flags} -- ${command}
    flamewell export --range @last --format folded >/out/folded`;
}

function guestCase(each, setting) {
  const name = `${setting.name}-${each.name}`;
  const inside = `/work/${name}`;
  return {
    name,
    about: `the stacks of ${each.file}, ${setting.about}`,
    kernel: setting.kernel,
    prepare(sandbox) {
      const needed = each.needs.map((need) => NEEDED[need] ?? {});
      fs.mkdirSync(sandbox.path(name));
      each.build(sandbox, sandbox.path(name), crossToolchain(sandbox, `tools-${name}`, setting.compile));
      return {
        cpuModel: setting.cpuModel ?? null,
        modules: each.name === 'overlay' ? ['overlay'] : [],
        programs: ['flamewell', 'libstdc++.so.6', ...needed.flatMap(({ programs = [] }) => programs)],
        files: Object.assign({ [inside]: sandbox.path(name), [`${inside}.source`]: each.source }, ...needed.map(({ files }) => files)),
        script: `export OUT=${inside}/${each.name} SRC=${inside}.source
          ${WARMED.includes(each.name) ? recordScript(inside, each.command) : ''}
          ${recordScript(inside, each.command, `${each.said('flags').join(' ')} ${setting.flags ?? ''}`)}`,
      };
    },
    check: (output) => each.check(new Stacks(output.text('folded'))),
  };
}

export const stackCases = SETTINGS.flatMap((setting) => setting.files
  .map((file) => new StackCase(file, { isArm64: true }))
  .filter((each) => each.said('not-arm64').length === 0)
  .map((each) => guestCase(each, setting)));
