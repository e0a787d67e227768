// What the GPU cases share: asking the guest's databases, and comparing with the module's truth.
import assert from 'node:assert/strict';
import { assertBetween } from '../lib/harness.js';
import { exported } from '../lib/stacks.js';

export const assertNear = (value, truth, what) => assertBetween(value, truth * 0.98, truth * 1.02, what);

export function database(output, sandbox, name) {
  const db = ['--db', output.path(name), '--range', 'all'];
  return {
    json: (command, ...args) => sandbox.json([command, ...db, ...args]),
    stacks: (type, where = '') => exported(sandbox, [...db, '--type', type, '--where', where]),
  };
}

/** Both functions' execution and queueing must be within 2%, under stacks that reach main. */
export function assertJobs(db, truth, engine) {
  for (const [type, field] of [['gpu', 'execution_ns'], ['gpu-wait', 'queueing_ns']]) {
    const stacks = db.stacks(type, `pid=${truth.pid}`);
    const names = ['draw_scene', 'blur_shadows'].filter((name) => truth[name].jobs);
    const values = names.map((name) => stacks.count(`gpu-work;_start;...;main;${name};submit_job;ioctl;[gpu ${engine}]`));
    names.forEach((name, i) => assertNear(values[i], truth[name][field], `${stacks}\n${type} of ${name}`));
    assert.equal(values.reduce((sum, value) => sum + value), stacks.total);
  }
  const jobs = truth.draw_scene.jobs + truth.blur_shadows.jobs;
  assert.equal(db.json('report', '--type', 'gpu', '--where', `pid=${truth.pid}`).samples, jobs);
}
