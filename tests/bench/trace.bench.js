// What --trace adds to a call, and what setting and removing many probes costs.
import path from 'node:path';
import { FLAMEWELL, WORKLOADS } from '../lib/harness.js';
import { table } from './measuring.js';

const CALLS = 100_000;

export default function (sandbox) {
  const sources = path.join(WORKLOADS, 'trace');
  sandbox.sh(`gcc -O2 -shared -fPIC -o libwork.so ${sources}/library.c
    g++ -O2 -o caller ${sources}/caller.cc -L. -lwork -Wl,-rpath,${sandbox.dir}`);
  const record = (flags, command) => sandbox.run([FLAMEWELL, 'record', '--freq', '1', ...flags, '--', 'bash', '-c',
    `TIMEFORMAT='cpu %U %S'; time ${command}`]);
  const cpuOfJob = (flags) => record(flags, `./caller flood ${CALLS}`).stderr.match(/cpu (\S+) (\S+)/).slice(1)
    .reduce((sum, seconds) => sum + Number(seconds), 0);
  const added = cpuOfJob(['--trace', 'libwork:work_recurse']) - cpuOfJob([]);
  console.log(`A traced call costs its thread ${(added / CALLS * 1e6).toFixed(1)} us of CPU time\n`);

  const row = table(['recording `true` with   ', 'seconds']);
  record([], 'true');
  for (const flags of [[], ['--trace', 'libwork:*'], ['--trace', 'libc:[a-f]*']]) {
    const began = performance.now();
    record(flags, 'true');
    row([flags.join(' ') || 'no probes', ((performance.now() - began) / 1000).toFixed(2)]);
  }
}
