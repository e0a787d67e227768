// Each file in tests/workloads/stacks is a program whose true stacks are known. Its comments say:
//   needs:  commands or files that must be there
//   build:  a shell line, run in a scratch folder; $SRC is the file, $OUT a path to build to
//   flags:  more flags for record
//   run:    the command to profile (default: $OUT)
//   cpu:    seconds that it burns at least; 80% of the samples due must arrive
//   expect: LOW..HIGH CHAIN, the percentage of samples whose stack holds CHAIN
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { FLAMEWELL, WORKLOADS, test } from '../lib/harness.js';
import { exported } from '../lib/stacks.js';

const FOLDER = path.join(WORKLOADS, 'stacks');

function addCase(file, extraFlags = '') {
  const source = path.join(FOLDER, file);
  const text = fs.readFileSync(source, 'utf8');
  const said = (key) => [...text.matchAll(new RegExp(`^(?://|#) ${key}: (.*)$`, 'gm'))].map((match) => match[1]);
  const flags = `${said('flags').join(' ')} ${extraFlags}`;

  test(`stacks of ${file} ${extraFlags}`.trim(), ['bpf', ...said('needs').flatMap((line) => line.split(' '))], (sandbox) => {
    const env = { SRC: source, OUT: sandbox.path(path.parse(file).name), CPATH: WORKLOADS, FLAMEWELL };
    for (const line of said('build')) sandbox.sh(line, { env });
    sandbox.sh(`"$FLAMEWELL" record ${flags} -- ${said('run')[0] ?? '$OUT'}`, { env });

    const stacks = exported(sandbox);
    const due = Number(said('cpu')[0]) * Number(flags.match(/--freq (\d+)/)?.[1] ?? 999);
    assert.ok(stacks.total >= 0.8 * due, `${stacks.total} samples of ${due} due`);
    assert.ok(said('expect').length > 0);
    for (const line of said('expect')) {
      const [, low, high, chain] = line.match(/^([\d.]+?)\.\.([\d.]+) (.*)$/);
      stacks.expect(Number(low), Number(high), chain);
    }
  });
}

for (const file of fs.readdirSync(FOLDER).sort()) addCase(file);
for (const file of ['deep.c', 'threads.cc', 'syscall.c', 'signal.c']) addCase(file, '--unwind copy');
