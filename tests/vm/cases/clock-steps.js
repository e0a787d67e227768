import assert from 'node:assert/strict';
import { assertBetween } from '../../lib/harness.js';
import { exported } from '../../lib/stacks.js';

const BURN_SECONDS = 0.05;
const NOON = 1_900_000_000;

export default {
  about: 'steps of the clock and a suspend neither lose nor double any CPU time',
  programs: ['flamewell', 'tests/workloads/spin.c'],
  icount: true,
  kernels: ['6.12'],
  // The shared folder's driver does not survive a suspend, so it is let go meanwhile.
  script: `
    exec >steps.log 2>&1
    umount /host
    rmmod 9pnet_virtio
    began=$(date +%s)
    status=0
    flamewell record --db steps.db --types cpu --freq 4999 --window 100ms -- sh -ec '
      burn() { cp /bin/spin /tmp/$1; date -s @$2; sleep 0.02; /tmp/$1 ${BURN_SECONDS}; }
      burn first ${NOON}
      burn forward ${NOON + 3600}
      burn again ${NOON}
      burn back ${NOON - 3600}
      echo +2 >/sys/class/rtc/rtc0/wakealarm
      echo mem >/sys/power/state
      date +%s >woke
      cp /bin/spin /tmp/woken
      /tmp/woken ${BURN_SECONDS}' || status=$?
    date -s @$began
    modprobe 9pnet_virtio
    mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 host /host
    exit $status`,

  check(output, sandbox) {
    const db = ['--db', output.path('steps.db')];
    const woke = Number(output.text('woke'));
    assert.ok(woke > NOON - 3600, 'the suspend took no time');
    const expectBurns = (range, names) => {
      const report = sandbox.json(['report', ...db, '--range', range, '--focus', '^hot$', '--by', 'label:comm']);
      assert.deepEqual(report.rows.map((row) => row.name).sort(), names, range);
      for (const row of report.rows) assertBetween(row.total / 1e9 / BURN_SECONDS, 0.88, 1.15, `the time of ${row.name}`);
      assert.equal(/clock was set back/.test(report.warnings), names.includes('again'), `${range}: ${report.warnings}`);
    };

    for (const range of ['all', '@last']) expectBurns(range, ['again', 'back', 'first', 'forward', 'woken']);
    expectBurns(`${NOON}..${NOON + 1}`, ['again', 'first']);
    expectBurns(`${NOON + 3600}..${NOON + 3601}`, ['forward']);
    expectBurns(`${NOON - 3600}..${NOON - 3599}`, ['back']);
    expectBurns(`${woke}..${woke + 2}`, ['woken']);
    // Once the clock is set back, these programs' files are dated in the future.
    exported(sandbox, [...db, '--focus', '^hot$']).expect(100, 100, '_start;...;main;hot');
  },
};
