// quick
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test, until } from '../lib/harness.js';

const AT = 1700000000;

function load(box, stacks, second, ...flags) {
  box.flamewell(['import', '-', '--at', String(AT + second), '--duration', '10s', ...flags], { input: stacks });
}

function fill(box) {
  load(box, 'main;a 1.5\nmain;b;c 7\n', 0, '--label', 'v=1', '--save', 'two');
  load(box, 'main;a 20\n', 10, '--label', 'v=2', '--save', 'two', '--append');
  box.flamewell(['export', '--range', '@two', '-o', 'two.flamewell']);
  return fs.readFileSync(box.path('two.flamewell'));
}

const total = (box, range, ...flags) => box.json(['report', '--range', range, ...flags]).total;

test('a file is imported once, however often and wherever it is imported', async (box) => {
  fill(box);
  const original = box.json(['report', '--range', '@two', '--by', 'label:v,function']);
  for (const db of ['flamewell.db', 'other.db']) {
    box.flamewell(['import', 'two.flamewell', '--db', db]);
    box.flamewell(['import', 'two.flamewell', 'two.flamewell', '--save', 'again', '--db', db]);
    for (const range of ['@again', '@last', 'all']) {
      assert.deepEqual(box.json(['report', '--range', range, '--by', 'label:v,function', '--db', db]), original, `${range} of ${db}`);
    }
  }
  box.flamewell(['import', 'two.flamewell', box.write('more.folded', 'x 100\n'), '--save', 'mixed', '--db', 'mixed.db']);
  assert.equal(total(box, '@mixed', '--db', 'mixed.db'), 128.5);

  const server = await box.serve(['--no-collect', '--db', 'served.db']);
  const headers = { authorization: `Bearer ${fs.readFileSync(box.path('served.db.token'), 'utf8').trim()}` };
  const body = fs.readFileSync(box.path('two.flamewell'));
  const post = (bytes) => fetch(`${server.url}/api/v1/import?save=sent&replace`, { method: 'POST', headers, body: bytes });
  assert.equal((await post(body.subarray(0, -1))).status, 400);
  assert.equal((await (await post(body)).json()).to, '2023-11-14T22:13:40Z');
  await post(body);
  assert.equal((await server.get('/api/v1/report?range=all')).total, 28.5);
  const back = await fetch(`${server.url}/api/v1/export?range=@sent&format=flamewell`);
  assert.deepEqual(Buffer.from(await back.arrayBuffer()), body);
});

test('a cut or changed file stores nothing', (box) => {
  const bytes = fill(box);
  const refuse = (input, message, status = 1, ...flags) => {
    assert.match(box.flamewell(['import', 'two.flamewell', '-', '--db', 'new.db', ...flags], { input, status }).stderr, message);
  };
  for (let at = 1; at < bytes.length; at += 23) {
    refuse(bytes.subarray(0, at), /cut short/);
    refuse(bytes.map((byte, i) => (i === at ? byte ^ 4 : byte)), /nothing was stored/);
  }
  refuse(Buffer.from(bytes.toString('latin1').replaceAll('\r\n', '\n'), 'latin1'), /copy it as binary/);
  refuse(bytes.map((byte, i) => (i === 8 ? 2 : byte)), /newer flamewell/);
  refuse(bytes, /keeps its own types, labels and times/, 2, '--label', 'a=b');
  assert.ok(!fs.existsSync(box.path('new.db')));
});

test('an export honours the query, or says why it cannot', (box) => {
  fill(box);
  let count = 0;
  const carried = (...flags) => {
    const db = `${count++}.db`;
    box.flamewell(['export', '-o', 'part.flamewell', ...flags]);
    return [box.flamewell(['import', 'part.flamewell', '--db', db]).stderr, total(box, 'all', '--db', db)];
  };
  assert.equal(carried('--range', 'all', '--where', 'v=2', '--type', 'samples')[1], 20);
  const [said, first] = carried('--range', `${AT + 1}..${AT + 2}`);
  assert.equal(first, 8.5);
  assert.match(said, /rounded out to whole windows/);
  box.flamewell(['snapshot', 'save', 'one', '--range', 'all', '--where', 'v=1']);
  assert.equal(carried('--range', '@one')[1], 8.5);
  const refused = (...flags) => box.flamewell(['export', '-o', 'no.flamewell', ...flags], { status: 2 }).stderr;
  assert.match(refused('--focus', 'a'), /whole windows, and focus/);
  assert.match(refused('--where', 'v=3'), /nothing to export/);
  assert.ok(!fs.existsSync(box.path('no.flamewell')));
});

test('rollups are not passed off as windows, and an expired window comes back undoubled', async (box) => {
  const hourAgo = Math.floor(Date.now() / 300_000) * 300 - 7200;
  for (const second of [0, 10]) load(box, 'main;a 5\n', hourAgo - AT + second, '--save', 'old', '--append');
  box.flamewell(['export', '--range', '@old', '-o', 'old.flamewell']);
  box.flamewell(['snapshot', 'delete', 'old']);
  box.flamewell(['import', '-'], { input: 'new 1\n' });
  const server = await box.serve(['--no-collect', '--retention', 'raw=10m']);
  const range = `${hourAgo}..${hourAgo + 300}`;
  await until(() => box.json(['report', '--range', range]).resolution !== 'raw', 'the windows to expire');
  server.kill();
  await server.ended;
  assert.match(box.flamewell(['export', '--range', range, '-o', 'x.flamewell'], { status: 2 }).stderr, /only rollups are left/);
  assert.match(box.flamewell(['export', '--range', 'all', '-o', 'x.flamewell']).stderr, /warning: only rollups are left/);
  box.flamewell(['import', 'old.flamewell', '--save', 'back']);
  assert.deepEqual([total(box, '@back'), total(box, range), total(box, 'all')], [10, 10, 11]);
});

test('repeated runs stay runs, and diff takes files for either side', ['bpf'], (box) => {
  const spin = ['sh', '-c', 'i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done'];
  for (const name of ['a', 'b']) {
    box.flamewell(['record', '--repeat', '3', '--save', name, '--', ...spin]);
    box.flamewell(['export', '-o', `${name}.flamewell`]);
  }
  const expected = box.json(['diff', '@a', '@b']);
  assert.equal(expected.rate_per, 'run');
  fs.mkdirSync(box.path('tmp'));
  for (const sides of [['a.flamewell', 'b.flamewell'], ['a.flamewell', '@last'], ['@a', './b.flamewell']]) {
    assert.deepEqual(box.json(['diff', ...sides], { env: { TMPDIR: box.path('tmp') } }), expected);
  }
  assert.deepEqual(fs.readdirSync(box.path('tmp')), []);
  box.flamewell(['import', 'a.flamewell', '--db', 'ci.db']);
  for (const words of [['report', '--by', 'thread,line'], ['export'], ['heatmap', '--format', 'csv']]) {
    assert.equal(box.flamewell([...words, '--db', 'ci.db']).stdout, box.flamewell([...words, '--range', '@a']).stdout);
  }
  assert.match(box.flamewell(['export', '--where', 'thread=nobody', '--range', '@a', '--format', 'flamewell'], { status: 2 }).stderr, /nothing to export/);
  box.flamewell(['record', '--', 'sh', '-c', `${spin[2]}; dd if=/dev/zero of=/dev/null count=200000 2>/dev/null`]);
  assert.match(box.flamewell(['export', '--where', 'comm=dd', '--format', 'flamewell'], { status: 2 }).stderr, /only a part of some/);
});

test('diff of two files needs no database', (box) => {
  box.write('a.folded', 'main;f 10\nmain;g 10\n');
  const diff = box.json(['diff', 'a.folded', '-'], { input: 'main;f 30\nmain;g 10\n' });
  assert.deepEqual([diff.base.total, diff.new.total], [20, 40]);
  assert.match(box.flamewell(['diff', 'a.folded', 'typo.folded'], { status: 1 }).stderr, /typo.folded: No such file/);
  assert.deepEqual(fs.readdirSync(box.dir), ['a.folded']);
});

test('csv and json exports are the report', (box) => {
  load(box, 'main;=a,"b" 3\nmain;c\x1b 1\n', 0);
  for (const format of ['csv', 'json']) {
    assert.equal(box.flamewell(['export', '--format', format]).stdout, box.flamewell(['report', '--format', format]).stdout);
  }
});
