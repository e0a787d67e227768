import assert from 'node:assert/strict';
import { assertBetween, test } from '../lib/harness.js';
import { compile } from '../lib/stacks.js';

const START = 1700006400;
const HOSTILE = '=cmd|"a,b"\x1b[31m';
const seconds = (time) => Date.parse(time) / 1000;

/** Imports 20 profiles, a minute apart, in which a function triples from the twelfth on. */
function importSeries(sandbox, flags) {
  for (let minute = 0; minute < 20; minute++) {
    const jitter = (salt) => (minute * salt) % 23;
    const input = `main;serve;${HOSTILE} ${(minute < 11 ? 300 : 900) + jitter(7)}\n`
      + `main;serve;render ${2000 + jitter(11)}\nmain;log ${700 + jitter(5)}\n`;
    sandbox.flamewell(['import', '-', '--at', String(START + 60 * minute), ...flags], { input });
  }
}

test('a rebuilt program is found slower, with its deployment', ['bpf', 'gcc', 'readelf'], (sandbox) => {
  const builds = [0.2, 0.6].map((share) => {
    const program = compile(sandbox, 'two_builds', { as: 'shop', flags: [`-DPARSE_SHARE=${share}`, '-Wl,--build-id'] });
    const started = Date.now() / 1000;
    sandbox.flamewell(['record', '--window', '100ms', '--save', 'shop', '--append', '--', program]);
    return { started, id: sandbox.sh('readelf -n shop').stdout.match(/Build ID: (\w+)/)[1] };
  });
  for (const range of ['all', '@shop']) {
    const { rows, deployments, verdict } = sandbox.json(['regressions', '--range', range]);
    assert.equal(verdict, 'regression');
    assert.deepEqual(deployments.map((each) => [each.image, each.old_build_id, each.build_id]), [['shop', builds[0].id, builds[1].id]]);
    assert.equal(rows[0].name, 'parse');
    assert.ok(!rows.some(({ name }) => name === 'main'));
    assert.deepEqual(rows[0].deployment, deployments[0]);
    assertBetween(builds[1].started, seconds(rows[0].earliest) - 0.5, seconds(rows[0].latest), 'the second start');
    assertBetween(rows[0].before_share, 0.1, 0.3, 'the share before');
    assertBetween(rows[0].after_share, 0.5, 0.7, 'the share after');
    const shown = sandbox.json(['diff', rows[0].base, rows[0].range]).rows.find(({ name }) => name === 'parse');
    assertBetween(shown.new_share - shown.base_share, 0.3, 0.5, 'the growth in the diff');
  }
  assert.match(sandbox.flamewell(['regressions', '--range', 'all']).stdout,
    new RegExp(`^parse grew .* when build ${builds[1].id.slice(0, 12)} of shop was deployed`));
});

test('imports are scanned in every format, and over HTTP', async (sandbox) => {
  importSeries(sandbox, ['--duration', '1m']);
  const answer = sandbox.json(['regressions', '--range', 'all']);
  assert.deepEqual(answer.rows.map((row) => [row.name, seconds(row.at), row.direction]), [[HOSTILE, START + 660, 'up']]);
  assertBetween(answer.rows[0].cost, 9.8, 10.2, 'the samples a second that it costs');
  assert.ok(answer.rows[0].q_value < 1e-6);

  const table = sandbox.flamewell(['regressions', '--range', 'all']).stdout;
  assert.ok(!table.includes('\x1b') && table.includes(`flamewell diff ${answer.rows[0].base} ${answer.rows[0].range}`), table);
  assert.match(sandbox.flamewell(['regressions', '--range', 'all', '--format', 'csv']).stdout,
    /^name,image,at,before_share,after_share,q_value,.*\r?\n"'=cmd\|""a,b""/);
  assert.equal(sandbox.json(['regressions', '--range', 'all', '--ignore', 'cmd']).verdict, 'unchanged');

  const server = await sandbox.serve(['--no-collect']);
  assert.deepEqual((await server.get('/api/v1/regressions?range=all')).rows, answer.rows);
  assert.equal((await fetch(`${server.url}/api/v1/regressions?range=soon`)).status, 400);

  const short = await server.get(`/api/v1/regressions?range=${START + 400}..${START + 900}`);
  assert.deepEqual([short.verdict, short.rows], [null, []]);
  assert.match(short.summary, /^Too little data/);
});

test('imports with no duration are scanned by share', (sandbox) => {
  importSeries(sandbox, []);
  const { rows } = sandbox.json(['regressions', '--range', 'all']);
  assert.deepEqual(rows.map((row) => [row.name, seconds(row.at), row.cost]), [[HOSTILE, START + 660, null]]);
});
