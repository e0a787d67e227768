// quick
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import http from 'node:http';
import path from 'node:path';
import { FLAMEWELL, ROOT, test } from '../lib/harness.js';

async function serveData(box, ...flags) {
  const load = (input, at, name) => box.flamewell(['import', '-', '--at', at, '--duration', '10s', '--save', name], { input });
  load('main;a 10\nmain;b;c&d 30\n', '2026-03-01T01:00:00Z', 'a');
  load('main;a 50\nmain;b;c&d 30\n', '2026-03-01T02:00:00Z', 'b');
  box.flamewell(['import', path.join(ROOT, 'tests/fixtures/gpu-trace.txt'), '--at', '2026-03-01T03:00:00Z']);
  const server = await box.serve(['--no-collect', ...flags], { env: { TZ: 'America/Denver' } });
  server.token = fs.readFileSync(box.path('flamewell.db.token'), 'utf8').trim();
  return server;
}

test('every reader prints through a server what it prints locally', async (box) => {
  const server = await serveData(box);
  const local = '2026-03-01 10:00..2026-03-01 10:30';
  box.write('base.folded', 'main;a 1\n');
  for (const args of [
    ['report', '--type', 'samples', '--range', local, '--focus', 'c&d|a', '--no-kernel'],
    ['report', '--range', '@a', '--callers', 'a', '--format', 'csv'],
    ['report', '--range', '2020-01-01..2020-01-02', '--format', 'json'],
    ['report', '--range', '@nope'],
    ['report', '--range', `@a:${local}`],
    ['diff', local, '@b'],
    ['diff', '@a', '@b', '--fail-above', '20'],
    ['diff', 'base.folded', '@b', '--format', 'json', '--top', '1'],
    ['regressions', '--range', 'all'],
    ['export', '--range', '@a', '--format', 'svg'],
    ['export', '--range', 'all', '--format', 'flamewell'],
    ['spans', '--summary'],
    ['counters', '--range', 'all'],
    ['timeline', '--range', 'all', '--buckets', '4'],
    ['heatmap', '--lines', '5'],
    ['sql', 'SELECT 1 + 1 AS "two & a half"'],
    ['snapshot', 'list'],
  ]) {
    const [here, there] = [[], ['--server', `${server.url}/`]].map((more) => {
      const { status, stdout, stderr } = box.flamewell([...args, ...more], { status: null, encoding: 'latin1', env: { TZ: 'JST-9' } });
      return { status, stderr, stdout: args.includes('base.folded') ? JSON.parse(stdout).rows : stdout };
    });
    assert.deepEqual(there, here, args.join(' '));
    assert.equal(here.status, args.includes('@nope') ? 2 : args.includes('--fail-above') ? 4 : 0, here.stderr);
  }
  assert.equal(box.json(['report', '--type', 'samples', '--range', local, '--server', server.url], { env: { TZ: 'JST-9' } }).total, 40);
  box.flamewell(['export', '--range', '@a', '-o', 'a.svg', '--server', server.url]);
  box.flamewell(['export', '--range', '@nope', '-o', 'a.svg', '--server', server.url], { status: 2 });
  assert.match(fs.readFileSync(box.path('a.svg'), 'utf8'), /<svg/);
  assert.doesNotMatch(fs.readFileSync(`/proc/${server.pid}/maps`, 'utf8'), /libcurl/);
});

test('a client reaches no file of the server, and writes only with the token', async (box) => {
  const server = await serveData(box);
  const run = async (command, ...args) => {
    const response = await fetch(`${server.url}/api/v1/commands/${command}?${new URLSearchParams(args.map((arg) => ['arg', arg]))}`);
    return `${response.status} ${await response.text()}`;
  };
  assert.match(await run('export', '-o', 'written'), /^400 .*--output does not work/);
  assert.match(await run('report', '--db=other.db'), /^400 .*--db does not work/);
  assert.match(await run('record', '--', 'true'), /^400 .*does not run record/);
  assert.match(await run('diff', box.write('secret.folded', 'secret 1\n'), '@a'), /^200 flamewell-result 2 .*is not a range/s);
  assert.match(await run('snapshot', 'delete', 'a'), /^200 flamewell-result 1 .*needs a POST/s);

  const save = ['snapshot', 'save', 'both', '--range', 'all', '--server', server.url];
  assert.match(box.flamewell(save, { status: 1 }).stderr, /needs a token/);
  const wrong = box.flamewell(save, { status: 1, env: { FLAMEWELL_TOKEN: 'hunter2' } }).stderr;
  assert.match(wrong, /refused the token/);
  assert.doesNotMatch(wrong, /hunter2/);
  box.flamewell([...save, '--token-file', box.write('token', `\ufeff${server.token}\r\n`)]);
  box.flamewell([...save, '--replace', '--token-file', box.write('token', Buffer.from(`\ufeff${server.token}\r\n`, 'utf16le'))]);
  box.flamewell(['snapshot', 'delete', 'a', '--server', server.url], { env: { FLAMEWELL_TOKEN: server.token } });
  assert.deepEqual(box.json(['snapshot', 'list']).rows.map((row) => row.name), ['b', 'both']);
});

test('a token stays out of URLs and off plain networks', ['root', 'unshare'], (box) => {
  const refused = (url) => box.run(['unshare', '--net', FLAMEWELL, 'report', '--server', url], { status: 2, env: { FLAMEWELL_TOKEN: 'hunter2' } }).stderr;
  assert.match(refused('http://192.0.2.1:7070'), /token is not sent/);
  assert.match(refused('http://127.0.0.1.example:7070'), /token is not sent/);
  assert.doesNotMatch(refused('https://me:hunter2@192.0.2.1'), /hunter2/);
  assert.match(refused('file:///nothing'), /needs a URL/);
});

test('https is verified against --ca-file, under a proxy\'s prefix', ['openssl'], async (box) => {
  const server = await serveData(box);
  box.sh('openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -days 2');
  const proxy = https.createServer({ key: fs.readFileSync(box.path('key.pem')), cert: fs.readFileSync(box.path('ca.pem')) }, (request, response) => {
    http.get(server.url + request.url.replace('/prefix', ''), { agent: false }, (answer) => answer.pipe(response.writeHead(answer.statusCode)));
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  const ask = async (...flags) => {
    const child = box.start([FLAMEWELL, 'export', '--range', '@a', '--server', `https://127.0.0.1:${proxy.address().port}/prefix`, ...flags]);
    await once(child, 'close');
    return child.output;
  };
  try {
    assert.match(await ask(), /name its authority with --ca-file/);
    assert.equal(await ask('--ca-file', 'ca.pem'), 'main;a 10\nmain;b;c&d 30\n');
  } finally {
    proxy.close();
  }
});

test('a query that runs too long is stopped', async (box) => {
  const server = await serveData(box, '--query-timeout', '300ms');
  const endless = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n';
  for (const [route, limit] of [
    [`sql?query=${encodeURIComponent(endless)}&timeout=1h`, /300 ms, from serve --query-timeout/],
    ['report?range=all&timeout=1ns', /own timeout/],
    ['export?range=all&format=flamewell&timeout=1ns', /own timeout/],
  ]) {
    const response = await fetch(`${server.url}/api/v1/${route}`);
    const { error } = await response.json();
    assert.deepEqual([response.status, error.code], [504, 'timeout'], route);
    assert.match(error.message, limit);
  }
  assert.match(box.flamewell(['sql', endless, '--timeout', '1h', '--server', server.url], { status: 1 }).stderr, /serve --query-timeout/);
  assert.match(box.flamewell(['report', '--range', 'all', '--timeout', '1ns'], { status: 1 }).stderr, /too long/);
});
