import assert from 'node:assert/strict';
import { database } from '../gpu.js';

export default {
  about: 'a late driver is picked up, and every kind of loss is counted',
  lateModules: ['fakegpu', 'gpu-sched'],
  programs: ['flamewell', 'gpu-work'],
  cpus: 2,
  script: `
    flamewell doctor --format json >doctor.json
    flamewell serve --db late.db --window 1s 2>serve.log &
    daemon=$!
    await grep -q http serve.log
    load fakegpu
    await sh -c 'wget -qO- http://127.0.0.1:7070/api/v1/status | grep -q "DRM scheduler"'
    gpu-work --bursts 50 --draw 4,1000 >many.json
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
    const many = report('late.db');
    assert.deepEqual([many.samples, many.lost], [200, 0]);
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
