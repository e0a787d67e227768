// Importing a kernel trace, and what every command then says about it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { ROOT, test } from '../lib/harness.js';

const MS = 1e6;
const TRACE = fs.readFileSync(path.join(ROOT, 'tests/fixtures/gpu-trace.txt'), 'utf8');
const EVENTS = TRACE.split('\n').filter((line) => /^ /.test(line));
const SPANS = [
  ['gpu-move', 'gtt-to-vram', 'my game: cs-0', 0, 0],
  ['gpu', 'gfx', 'my game: cs-0', 20, 1],
  ['gpu', 'gfx', 'viewer', 5, 19],
  ['gpu', 'gfx', 'viewer', 3, 4],
  ['vblank', 'crtc1', '', 0, 0],
  ['gpu', 'vcs1', 'player', 8, 0],
  ['gpu-fence', 'fence wait', 'player', 9, 0],
];

const load = (box, input, ...flags) => box.flamewell(['import', '-', '--at', '2026-03-01T10:00:00Z', ...flags], { input });
const brief = ({ rows }) => rows.map((row) => [row.domain, row.name, row.process, row.duration / MS, row.wait / MS]);
const without = (pattern) => EVENTS.filter((line) => !pattern.test(line)).join('\n');

test('every layout of a trace gives the same spans', (box) => {
  const cpuOf = (line) => line.match(/\[(\d+)\]/)[1];
  const layouts = {
    tracefs: TRACE,
    tgid: TRACE.replace(/-(\d+) +\[/g, (_, tid) => `-${tid} (${tid === '0' ? '-------' : `   ${tid}`}) [`),
    'trace-cmd': `cpus=4\n${EVENTS.join('\n').replace(/\] \S+ /g, '] ').replace(/=0{8}/g, '=0xffff')}`,
    latency: TRACE.replace(/\[00(\d)\] /g, '$1'),
    nanoseconds: TRACE.replace(/(\.\d{6}):/g, '$1000:'),
    'by CPU': [...EVENTS].sort((a, b) => cpuOf(b) - cpuOf(a)).join('\n'),
    saved: Buffer.from(`\ufeffRun 7\n\n${TRACE}`.replaceAll('\n', '\r\n'), 'utf16le'),
    pasted: EVENTS.join('\n').replaceAll(' ', '\u00a0').replaceAll('sched', '\x1b[01;31m\x1b[Ksched\x1b[m'),
    'no amdgpu events': without(/amdgpu_(cs|sched)/),
    'only the submission from amdgpu': without(/amdgpu_sched|id=1, .*hw job count:0/),
    renamed: TRACE.replace(/sched_job=1, (.*)context=18, seqno=1/g, '$1fence=18:1')
      .replace(/entity=\w+, id=(\d), fence=\w+/g, (_, id) => `dev=0000:03:00.0, fence=${id === '1' ? '18:1' : `20:${id}`}`)
      .replace(/fence=\w+f1/, 'fence=18:1').replace(/fence=\w+f2/, 'fence=20:2').replace(/fence=\w+f1/, 'fence=20:3')
      .replaceAll('drm_sched_job:', 'drm_sched_job_queue:').replaceAll('drm_run_job', 'drm_sched_job_run')
      .replaceAll('drm_sched_process_job', 'drm_sched_job_done'),
  };
  for (const [name, text] of Object.entries(layouts)) {
    assert.doesNotMatch(load(box, text).stderr, /warning/, name);
    const spans = box.json(['spans']);
    assert.deepEqual([brief(spans), spans.warnings], [SPANS, []], name);
    assert.equal(spans.rows[1].time, '2026-03-01T10:00:00.001Z', name);
  }
});

test('lost events and unreadable lines are counted, and a trace with no GPU work is refused', (box) => {
  const damaged = `${TRACE}CPU:2 [LOST 7 EVENTS]\nCPU:1 [5 EVENTS DROPPED]\n# entries-in-buffer/entries-written: 10/13
    viewer-30 [000] 10.2: drm_sched_job: entity=e2, id=4, fence=f4, ring=gfx
    viewer-30 [000] 10.3: drm_sched_job: entity=e2, id=`;
  assert.match(load(box, damaged).stderr, /skipped 1 line that cannot be read; the first is line 31/);
  const report = box.json(['report']);
  assert.equal(report.lost, 7 + 5 + 3 + 1);
  assert.match(report.warnings.join(), /^1 lost: .*end was not seen.*15 lost: .*buffer_size_kb/);

  const refusal = (input) => box.flamewell(['import', '-'], { input, status: 1 }).stderr;
  assert.match(refusal('sh-1 [000] ..... 1.5: sched_waking: comm=x pid=2'), /no whole GPU job/);
  assert.match(refusal(TRACE.replace(/10\.(\d{6}):/g, '$1:')), /line 5 is not in seconds/);
});

test('spans are filtered, sorted and summed, alike by the command and over HTTP', async (box) => {
  load(box, TRACE);
  const durations = (...flags) => box.json(['spans', ...flags]).rows.map((row) => row.duration / MS);
  assert.deepEqual(durations('--min-duration', '8ms', '--sort', 'duration'), [20, 9, 8]);
  assert.deepEqual(durations('--sort', 'wait', '--top', '2'), [5, 3]);
  assert.deepEqual(durations('--iterations', '2-'), [5, 3]);
  assert.deepEqual(durations('--iterations', '1', '--include', '^(gfx|vcs)', '--exclude', '1$'), [20]);
  assert.deepEqual(durations('--where', 'gpu=0000:00:02.0'), [8]);
  assert.deepEqual(durations('--where', 'pid=30'), [5, 3]);
  assert.deepEqual(durations('--focus', 'player', '--type', 'gpu-fence'), [9]);
  for (const wrong of [['--iterations', '0'], ['--iterations', '3-2'], ['--sort', 'calls'], ['--min-duration', '5'], ['--include', '(']]) {
    box.flamewell(['spans', ...wrong], { status: 2 });
  }

  const summary = box.json(['spans', '--summary', '--type', 'gpu']);
  assert.deepEqual({ ...summary.rows[0], share: summary.rows[0].share.toFixed(3) }, {
    domain: 'gpu', name: 'gfx', calls: 3, total: 28 * MS, self: 28 * MS, min: 3 * MS, max: 20 * MS, p50: 5 * MS, p99: 20 * MS,
    wait: 24 * MS, bytes: 0, estimated: false, exact_percentiles: true, share: '0.778',
  });
  const server = await box.serve(['--no-collect']);
  assert.deepEqual(await server.get('/api/v1/spans?summary&type=gpu'), summary);
  assert.equal((await fetch(`${server.url}/api/v1/spans?iterations=x`)).status, 400);
  const headers = { Authorization: `Bearer ${fs.readFileSync(box.path('flamewell.db.token'), 'utf8').trim()}` };
  const receipt = await fetch(`${server.url}/api/v1/import?save=sent`, { method: 'POST', headers, body: TRACE });
  assert.equal((await receipt.json()).type, 'gpu');
  assert.deepEqual(brief(await server.get('/api/v1/spans?range=@sent&min_duration=9ms')), [SPANS[1], SPANS[6]]);
});

test('the GPU types are profiles like any other', (box) => {
  load(box, TRACE);
  const folded = (type) => box.flamewell(['export', '--type', type, '--where', 'comm!=player']).stdout;
  assert.equal(folded('gpu'), 'my game: cs-0;[gpu gfx] 20000000\nviewer;[gpu gfx] 8000000\n');
  assert.equal(folded('gpu-wait'), 'my game: cs-0;[gpu gfx] 1000000\nviewer;[gpu gfx] 23000000\n');
  assert.equal(folded('gpu-bytes'), 'my game: cs-0;[gpu gtt-to-vram] 4096\n');
  assert.match(box.flamewell(['report', '--type', 'gpu-bytes']).stdout, /^gpu-bytes: 4.00 KiB in 1 move,/);
  assert.deepEqual(box.json(['report', '--by', 'label:engine']).rows.map(({ name, self }) => [name, self / MS]), [['gfx', 28], ['vcs1', 8]]);

  load(box, 'main;work 1');
  for (const args of [['report', '--type', 'gpu'], ['spans']]) {
    const { total, warnings } = box.json(args);
    assert.equal(total, 0);
    assert.match(warnings.join(), /no GPU job was seen.*doctor/);
  }
});

test('every output marks estimates, and nothing else', async (box) => {
  load(box, TRACE);
  const server = await box.serve(['--no-collect']);
  const commands = [['report'], ['diff', '@last', '@last'], ['spans'], ['spans', '--summary', '--type', 'gpu']];
  for (const [comm, estimated] of [['player', true], ['viewer', false]]) {
    const run = (...args) => box.flamewell([...args, '--where', `comm=${comm}`]);
    for (const command of commands) {
      const [head, first] = run(...command, '--format', 'csv').stdout.replace(/"[^"]*"/g, '').split('\n').map((line) => line.split(','));
      assert.equal(first.length, head.length);
      assert.equal(first[head.indexOf('estimated')] === 'true', estimated, `${command} as CSV`);
      assert.equal(/estimated/.test(run(...command).stdout.split('\n')[0]), estimated, `${command}`);
      assert.equal(JSON.parse(run(...command, '--format', 'json').stdout).estimated, estimated);
    }
    assert.equal(/estimated/.test(run('export').stderr), estimated);
    assert.equal(/Z \(estimated/.test(run('export', '--format', 'svg').stdout), estimated);
    for (const route of ['flamegraph', 'timeline']) assert.equal((await server.get(`/api/v1/${route}?where=comm=${comm}`)).estimated, estimated);
    assert.equal((await fetch(`${server.url}/api/v1/export?where=comm=${comm}`)).headers.has('Flamewell-Warning'), estimated);
  }
});

test('a summary gives shares by domain, and a group merges domains', async (box) => {
  load(box, TRACE);
  const domains = (answer) => answer.domains.map((one) => [one.domain, one.calls, one.self / MS, one.share]);
  const plain = box.json(['spans', '--summary', '--top', '1']);
  assert.deepEqual(domains(plain).slice(0, 2), [['gpu', 4, 36, 0.8], ['gpu-fence', 1, 9, 0.2]]);
  assert.equal(plain.rows[0].share.toFixed(3), '0.778');

  const merged = box.json(['spans', '--summary', '--group', '^gpu$|fence', '--group', 'v{1,2}blank|gpu']);
  assert.deepEqual(domains(merged), [['^gpu$|fence', 5, 45, 1], ['v{1,2}blank|gpu', 2, 0, 0]]);
  assert.equal(merged.rows.find((row) => row.name === 'fence wait').share, 0.2);
  const server = await box.serve(['--no-collect']);
  const group = encodeURIComponent('^gpu$|fence,v{1,2}blank|gpu');
  assert.deepEqual((await server.get(`/api/v1/spans?range=all&summary=1&group=${group}`)).rows, merged.rows);

  for (const [args, message] of [
    [['spans', '--group', 'gpu'], /domains of a summary/],
    [['spans', '--summary', '--group', 'gpu,'], /needs a pattern/],
    [['record', '--group', 'gpu', '--', 'true'], /add --summary/],
    [['record', '--summary', '--group', '(', '--', 'true'], /\(/],
  ]) assert.match(box.flamewell(args, { status: 2 }).stderr, message);
});
