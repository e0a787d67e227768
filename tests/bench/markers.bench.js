// What the begin and the end of a task cost the program, beside reading the clock twice.
import assert from 'node:assert/strict';
import path from 'node:path';
import { BUILD, FLAMEWELL } from '../lib/harness.js';
import { compile } from '../lib/stacks.js';
import { meanOfLowerHalf, table } from './measuring.js';

const ROUNDS = 6;

export default function (sandbox) {
  const library = { FLAMEWELL_MARKERS: path.join(BUILD, 'libflamewell-markers.so') };
  const row = table(['a pair of markers ', 'ns of CPU', 'target', 'two clock_gettime calls']);
  compile(sandbox, 'tasks');
  for (const [title, target, prefix, env] of [
    ['no library', 5, [], {}],
    ['nobody listens', 5, [], library],
    ['recorded', 150, [FLAMEWELL, 'record', '--markers', '--'], {}],
  ]) {
    // Few enough for the pool to hold them all, since a marker that is dropped costs less.
    const runs = Array.from({ length: ROUNDS }, () => JSON.parse(sandbox.run([...prefix, './tasks', 'time', '2000000'], { env }).stdout));
    assert.ok(runs.every((run) => run.heard === Number(prefix.length > 0)));
    const mean = (field) => meanOfLowerHalf(runs.map((run) => run[field])).toFixed(1);
    row([title, mean('pair'), target, mean('clocks')]);
  }
  assert.equal(sandbox.json(['spans', '--summary']).samples, 2_000_001);
}
