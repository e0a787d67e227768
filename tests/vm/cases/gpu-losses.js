import assert from 'node:assert/strict';
import { assertBetween } from '../../lib/harness.js';
import { database } from '../gpu.js';

export default {
  about: 'a late driver is picked up, a pause lets go of it, and every kind of loss is counted',
  lateModules: ['fakegpu', 'gpu-sched'],
  programs: ['flamewell', 'gpu-work', 'tests/workloads/spin.c'],
  cpus: 2,
  script: `
    flamewell doctor --format json >doctor.json
    flamewell serve --db late.db --window 1s 2>serve.log &
    daemon=$!
    await grep -q http serve.log
    load fakegpu
    await sh -c 'wget -qO- http://127.0.0.1:7070/api/v1/status | grep -q "DRM scheduler"'
    gpu-work --bursts 50 --draw 4,1000 >many.json
    rmmod fakegpu
    if rmmod gpu_sched 2>held.log; then exit 1; fi
    flamewell ctl pause --db late.db
    rmmod gpu_sched
    load fakegpu
    gpu-work --draw 3,1000 >paused.json
    flamewell ctl resume --db late.db
    gpu-work --draw 7,1000 >reloaded.json
    flamewell ctl pause --db late.db
    flamewell ctl resume --db late.db
    flamewell ctl set freq=499 --db late.db
    gpu-work --draw 5,1000 >resumed.json
    spin 0.5
    kill $daemon
    wait $daemon

    flamewell record --db killed.db --types gpu -- sh -c 'gpu-work --draw 50,200000 --die; gpu-work --draw 1,1000; sleep 1'

    flamewell record --db full.db --types gpu -- sh -c '
      gpu-work --draw 1,1; sleep 1
      kill -STOP $PPID; gpu-work --flood --bursts 12 --draw 1000,0; kill -CONT $PPID; sleep 3
      gpu-work --blur 5,1000 >after.json'

    gpu-work --draw 6000,100000 &
    flamewell record --db midstream.db --types gpu --pid $! --duration 2s
    kill $!`,

  check(output, sandbox) {
    const report = (name, ...args) => database(output, sandbox, name).json('report', '--type', 'gpu', ...args);
    assert.match(output.json('doctor.json').rows.find((row) => row.name === 'gpu').detail, /no GPU driver/);
    const jobsOf = (name) => report('late.db', '--where', `pid=${output.json(`${name}.json`).pid}`).samples;
    assert.deepEqual(['many', 'paused', 'reloaded', 'resumed'].map(jobsOf), [200, 0, 7, 5]);
    assert.equal(report('late.db').lost, 0);
    const faster = database(output, sandbox, 'late.db').json('report', '--where', 'comm=spin');
    assertBetween(1e9 * faster.samples / faster.total, 498, 500, 'the rate that was set');
    assertBetween(faster.total / 1e9, 0.1, 1, 'the time of half a second\'s work');
    database(output, sandbox, 'late.db').stacks('gpu').expect(90, 100, '_start;...;main;draw_scene');

    const killed = report('killed.db');
    assert.equal(killed.samples + killed.lost, 51);
    assert.ok(killed.lost >= 25, `${killed.lost} lost`);
    assert.match(killed.warnings.join(), /cancelled/);

    const full = report('full.db');
    assert.equal(full.samples + full.lost, 12006);
    assert.ok(full.lost > 1000, `${full.lost} lost`);
    const after = report('full.db', '--where', `pid=${output.json('after.json').pid}`);
    assert.deepEqual([after.samples, after.estimated], [5, false]);

    const midstream = report('midstream.db');
    assert.ok(midstream.samples === 0 && midstream.lost >= 10, JSON.stringify(midstream));
    assert.match(midstream.warnings.join(), /before tracing began/);
  },
};
