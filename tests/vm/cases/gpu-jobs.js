import assert from 'node:assert/strict';
import { assertJobs, assertNear, database } from '../gpu.js';

export default {
  about: 'GPU jobs come out within 2%, under the stacks that queued them, 10,000 all join, and offcpu knows a fence',
  modules: ['fakegpu'],
  programs: ['flamewell', 'gpu-work'],
  icount: true,
  script: `
    flamewell record --db jobs.db --types cpu,offcpu,gpu,gpu-wait,gpu-bytes --window 100ms -- sh -ec '
      gpu-work --bursts 3 --draw 4,20000 --blur 3,5000 >functions.json
      gpu-work --ring 1 --draw 10,10000 >first.json &
      gpu-work --ring 1 --draw 10,30000 >second.json
      wait
      gpu-work --draw 2,70000 --wait fence >waiter.json
      gpu-work --ring 1 --vblanks 4,16667 >/dev/null'

    flamewell record --db many.db --markers -- gpu-work --bursts 100 --draw 60,50 --blur 40,100 >many.json

    gpu-work --seconds 1000 --draw 2,30000 >/dev/null &
    flamewell record --db scoped.db --types gpu,gpu-wait --unwind copy -- gpu-work --bursts 4 --blur 2,10000 >scoped.json
    kill $!
    flamewell doctor --format json >doctor.json`,

  check(output, sandbox) {
    const db = database(output, sandbox, 'jobs.db');
    assertJobs(db, output.json('functions.json'), 'gfx');
    assertJobs(db, output.json('first.json'), 'copy');
    assertJobs(db, output.json('second.json'), 'copy');
    const report = db.json('report', '--type', 'gpu', '--by', 'label:engine', '--where', 'gpu="0000:01:00.0"');
    assert.deepEqual([report.rows.map((row) => row.name), report.lost, report.estimated], [['gfx', 'copy'], 0, false]);

    const sums = Object.fromEntries(db.json('spans', '--summary').rows.map((row) => [row.name, row]));
    assert.deepEqual([sums.gfx.calls, sums.copy.calls, sums['fence wait'].calls, sums.crtc1.calls], [23, 20, 2, 4]);
    assertNear(sums.copy.max, 30e6, 'the longest copy job');
    assertNear(sums['fence wait'].total, output.json('waiter.json').draw_scene.blocked_ns, 'the time blocked on fences');

    const waiter = output.json('waiter.json');
    const waits = db.stacks('offcpu', `pid=${waiter.pid},wait=gpu`);
    const onFences = waits.count('gpu-work;_start;...;main;draw_scene;...;ioctl;...;dma_fence_wait_timeout_[k];...;[waiting for a GPU fence]');
    assertNear(onFences, waiter.draw_scene.blocked_ns, `${waits}\nThe time off the CPU for fences`);
    assert.equal(db.stacks('offcpu', 'wait=gpu').total, onFences);

    const many = database(output, sandbox, 'many.db');
    assertJobs(many, output.json('many.json'), 'gfx');
    assert.equal(many.json('spans', '--type', 'gpu').rows.length, 10000);

    // Only draw_scene is in a task, which has ended by the time that most of its jobs run.
    const byTask = many.json('report', '--type', 'gpu', '--by', 'task').rows;
    assertNear(byTask.find((row) => row.name === 'scene').total, output.json('many.json').draw_scene.execution_ns, 'the GPU time of the task');
    const renamed = many.json('spans', '--summary', '--type', 'gpu', '--names', 'task').rows;
    assert.deepEqual(Object.fromEntries(renamed.map((row) => [row.name, row.calls])), { scene: 6000, gfx: 4000 });
    const leaves = many.json('report', '--type', 'gpu', '--names', 'task').rows.filter((row) => row.self > 0);
    assert.deepEqual(Object.fromEntries(leaves.map((row) => [row.name, row.self])),
      Object.fromEntries(byTask.map((row) => [row.name === 'scene' ? 'scene' : '[gpu gfx]', row.total])));

    // The other process's jobs are charged to no one, but ours start only when they are done.
    const scoped = database(output, sandbox, 'scoped.db');
    assertJobs(scoped, output.json('scoped.json'), 'gfx');
    assert.equal(scoped.json('report', '--type', 'gpu').samples, 8);
    assert.equal(scoped.json('report', '--type', 'cpu').total, 0);
    assert.match(output.json('doctor.json').rows.find((row) => row.name === 'gpu').detail, /^tracing fences, the DRM scheduler/);
  },
};
