// Compilers for arm64 under the plain names, so that a workload's build lines need no change.
import fs from 'node:fs';
import path from 'node:path';
import { ARM64_ROOT } from '../kernels.js';

/** Returns the variables to build with. Every compiler is given `flags`. */
export function crossToolchain(sandbox, name, flags = '') {
  const folder = sandbox.path(name);
  const specs = fs.readFileSync(path.join(ARM64_ROOT, 'usr/lib/aarch64-linux-musl/musl-gcc.specs'), 'utf8');
  const musl = sandbox.write(`${name}/musl.specs`, specs.replaceAll('/usr/', `${ARM64_ROOT}/usr/`));
  const tools = {
    gcc: `aarch64-linux-gnu-gcc -B ${folder} ${flags}`,
    'g++': `aarch64-linux-gnu-g++ ${flags}`,
    'musl-gcc': `aarch64-linux-gnu-gcc -specs ${musl} ${flags}`,
    clang: `clang --target=aarch64-linux-gnu ${flags}`,
    objcopy: 'aarch64-linux-gnu-objcopy',
    strip: 'aarch64-linux-gnu-strip',
    'ld.lld': 'ld.lld',
    'ld.mold': 'mold',
  };
  for (const [tool, command] of Object.entries(tools)) {
    fs.chmodSync(sandbox.write(`${name}/${tool}`, `#!/bin/sh\nPATH='${process.env.PATH}' exec ${command} "$@"\n`), 0o755);
  }
  return { PATH: `${folder}:${process.env.PATH}` };
}
