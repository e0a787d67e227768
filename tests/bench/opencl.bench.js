// What the OpenCL layer adds to an enqueue, and what its hook costs other calls on an old kernel.
import assert from 'node:assert/strict';
import path from 'node:path';
import { BUILD, FLAMEWELL } from '../lib/harness.js';
import { POCL_ENV, buildPeer } from '../lib/marker_peers.js';
import { runCase } from '../vm/guest.js';
import { meanOfLowerHalf, table } from './measuring.js';

const KERNELS = 100_000;
const SYSTEM_CALLS = {
  programs: ['flamewell', 'tests/workloads/markers/system_calls.c'],
  icount: true,
  script: `
    flamewell record --db plain.db --freq 1 -- system_calls >plain.json
    flamewell record --db markers.db --freq 1 --markers -- system_calls >markers.json`,
};

export default async function (sandbox) {
  const flood = [buildPeer(sandbox, 'opencl'), 'flood', String(KERNELS)];
  const ways = {
    'no layer': [flood, {}],
    'nobody listens': [flood, { OPENCL_LAYERS: path.join(BUILD, 'libflamewell-markers.so') }],
    recorded: [[FLAMEWELL, 'record', '--markers', '--freq', '49', '--', ...flood], {}],
  };
  const row = table(['on PoCL       ', 'CPU ns an enqueue']);
  for (const [name, [command, env]] of Object.entries(ways)) {
    const runs = [1, 2, 3].map(() => Number(sandbox.run(command, { env: { ...POCL_ENV, ...env } }).stdout));
    row([name, Math.round(meanOfLowerHalf(runs))]);
  }
  const { samples, rows } = sandbox.json(['report', '--type', 'gpu']);
  assert.equal(samples, KERNELS);
  const totalOf = (name) => rows.find((each) => each.name === name).total;
  console.log(`${(100 * totalOf('_start') / totalOf('blur')).toFixed(1)}% of the kernels' time has a whole stack`);

  const output = await runCase(SYSTEM_CALLS, { kernel: '6.1', folder: sandbox.path('guest') });
  console.log(`On Linux ${output.release}, a system call takes ${output.json('plain.json')} instructions, `
    + `and ${output.json('markers.json')} under --markers`);
}
