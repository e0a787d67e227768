// The guest harness must report every way in which a case can go wrong, and go on to the next.
import assert from 'node:assert/strict';
import { test } from '../lib/harness.js';
import { GUEST_NEEDS, runCases } from './guest.js';

test('guests return files intact and report failures, crashes and hangs', GUEST_NEEDS, async (sandbox) => {
  const outputs = {};
  for await (const output of runCases('6.12', [
    { name: 'fails', script: 'sleep 1000 & echo gave up; false; echo went on' },
    { name: 'files', script: 'if pidof sleep; then false; fi; head -c 20000000 /dev/urandom >data; md5sum data >sum' },
    { name: 'crashes', script: 'grep 1 /proc/sys/kernel/panic_on_warn; echo c >/proc/sysrq-trigger' },
    { name: 'hangs', script: 'sleep 1000', seconds: 1 },
  ], sandbox.dir)) outputs[output.name] = output;

  assert.match(outputs.fails.failure, /ended with status 1\ngave up\n$/);
  assert.equal(outputs.files.failure, null);
  assert.equal(sandbox.sh('md5sum -c sum', { cwd: outputs.files.folder }).stdout, 'data: OK\n');
  assert.match(outputs.crashes.failure, /the guest stopped[^]*Kernel panic - not syncing: sysrq/);
  assert.match(outputs.hangs.failure, /no progress for 1 s/);
});
