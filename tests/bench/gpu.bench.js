// How fast GPU jobs are joined, and what tracing adds to a submission in a guest.
import assert from 'node:assert/strict';
import path from 'node:path';
import { BUILD } from '../lib/harness.js';
import { runCase } from '../vm/guest.js';
import { MIB, table } from './measuring.js';

const SUBMISSIONS = {
  modules: ['fakegpu'],
  programs: ['flamewell', 'gpu-work'],
  icount: true,
  script: `
    work='gpu-work --bursts 2000 --draw 10,200'
    tracing=/sys/kernel/tracing
    $work >untraced.json
    flamewell record --db warm.db --types gpu -- gpu-work --draw 1,1
    flamewell record --db cost.db --types gpu,gpu-wait -- $work >flamewell.json
    echo 'gpu_scheduler:* dma_fence:dma_fence_signaled' >$tracing/set_event
    $work >ftrace.json`,
};

export default async function (sandbox) {
  let row = table(['jobs', 'jobs a CPU second', 'peak MiB']);
  for (const jobs of [4e6, 40e6]) {
    const result = JSON.parse(sandbox.run([path.join(BUILD, 'tests/bench/gpu_join_bench'), String(jobs)]).stdout);
    assert.equal(result.joined, jobs);
    row([jobs, Math.round(jobs / result.cpu), (result.peakBytes / MIB).toFixed(1)]);
  }

  const output = await runCase(SUBMISSIONS, { kernel: '6.12', folder: sandbox.path('guest') });
  const cost = (name) => output.json(`${name}.json`).ns_per_submission;
  console.log(`\nIn a guest on Linux ${output.release}, whose clock counts one nanosecond an instruction`);
  row = table(['tracer           ', 'ns a submission', 'added', 'added, to ftrace\'s']);
  for (const [name, title] of [['untraced', 'none'], ['ftrace', 'ftrace, no stacks'], ['flamewell', 'flamewell']]) {
    const added = cost(name) - cost('untraced');
    row([title, cost(name), added, (added / (cost('ftrace') - cost('untraced'))).toFixed(2)]);
  }
}
