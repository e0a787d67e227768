import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { FLAMEWELL, assertBetween, sleep, test, until } from '../lib/harness.js';
import { compile } from '../lib/stacks.js';

const OTHER_USER = 12345;
const HOUR = 3600;
const MIB = 1 << 20;

const ctl = (box, ...words) => box.flamewell(['ctl', ...words]).stderr;
const refusal = (box, status, ...words) => box.flamewell(['ctl', ...words], { status }).stderr;
const statusOf = (box, ...flags) => box.json(['ctl', 'status', ...flags]);
const samplesIn = (box, range) => box.json(['report', '--range', range]).samples;
const setting = (box, key) => box.flamewell(['config']).stdout.match(new RegExp(`^${key} = ?(.*)`, 'm'))[1];

/** A daemon on a busy process, whose windows close only when it is told to. */
async function watchBusy(box, flags = []) {
  const service = box.start([compile(box, 'shift')]);
  const start = () => box.serve(['--pid', String(service.pid), '--window', '5m', ...flags]);
  return [await start(), start];
}

async function collectSome(box) {
  const before = statusOf(box).samples;
  await until(() => ctl(box, 'flush') && statusOf(box).samples >= before + 10, 'samples');
}

test('flush, pause, resume, save and shutdown return once their effect is stored', ['bpf'], async (box) => {
  const [daemon] = await watchBusy(box, ['--freq', '499']);
  await collectSome(box);
  assert.match(ctl(box, 'pause'), /paused/);
  ctl(box, 'pause');
  const paused = await daemon.get('/api/v1/status');
  assert.deepEqual([paused.state, paused.paused, paused.collecting], ['paused', true, false]);
  assert.match(box.flamewell(['ctl', 'status']).stdout, /^state +paused$/m);
  assert.equal(samplesIn(box, 'all'), paused.samples);
  await sleep(300);
  ctl(box, 'save', 'first');
  assert.deepEqual([samplesIn(box, 'all'), samplesIn(box, '@first')], [paused.samples, paused.samples]);

  ctl(box, 'resume');
  assert.equal(statusOf(box).state, 'collecting');
  await collectSome(box);
  assert.match(refusal(box, 1, 'save', 'first'), /--append|--replace/);
  refusal(box, 2, 'save', 'no good');
  await sleep(200);
  ctl(box, 'save', '@second');
  const saved = statusOf(box).samples;
  assert.ok(samplesIn(box, '@second') > 10);
  assertBetween(samplesIn(box, '@first') + samplesIn(box, '@second'), samplesIn(box, 'all'), saved, 'the saved samples');

  await collectSome(box);
  ctl(box, 'pause');
  const current = samplesIn(box, '@current');
  assert.equal(current, samplesIn(box, 'all') - samplesIn(box, '@first') - samplesIn(box, '@second'));
  ctl(box, 'save', 'first', '--append');
  assert.equal(samplesIn(box, '@first'), paused.samples + current);
  ctl(box, 'resume');
  await collectSome(box);
  ctl(box, 'save', 'first', '--replace');
  const stored = samplesIn(box, 'all');
  assert.equal(samplesIn(box, '@first'), stored - paused.samples - current - samplesIn(box, '@second'));

  await sleep(500);
  ctl(box, 'shutdown');
  assert.ok(samplesIn(box, 'all') > stored);
  assert.equal(await daemon.ended, 0, daemon.output);
  assert.match(refusal(box, 1, 'status'), /no daemon is running on flamewell.db/);
});

test('set takes effect at once where it can, and outlasts kill -9', ['bpf'], async (box) => {
  const [daemon, restart] = await watchBusy(box, ['--label', 'team=a']);
  const nanosecondsPerSample = (where) => {
    const { total, samples } = box.json(['report', '--range', '@current', '--where', where]);
    return Math.round(total / samples);
  };
  assert.match(ctl(box, 'set', 'freq=500', 'label=version=2'), /freq = 500: in force/);
  await collectSome(box);
  assert.equal(nanosecondsPerSample('version=2,team=a'), 2e6);
  assert.match(ctl(box, 'set', 'unwind=fp'), /when the daemon restarts/);
  assert.match(ctl(box, 'set', 'window=4m', 'freq=250', 'label=version=3'), /--window wins/);
  assert.deepEqual(statusOf(box).awaiting_restart, ['unwind']);

  daemon.kill('SIGKILL');
  await daemon.ended;
  assert.match(refusal(box, 1, 'flush'), /no daemon is running/);
  const next = await restart();
  await collectSome(box);
  assert.equal(nanosecondsPerSample('version=3,team=a'), 4e6);
  assert.deepEqual([setting(box, 'unwind'), setting(box, 'window'), statusOf(box).awaiting_restart], ['fp', '5m', []]);

  ctl(box, 'set', 'schedule=1h:1m:0');
  const waiting = await next.get('/api/v1/status');
  assert.deepEqual([waiting.state, waiting.collecting, waiting.paused], ['waiting', false, false]);
  assertBetween((Date.parse(waiting.next_change) - Date.now()) / 1000, HOUR - 60, HOUR + 1, 'the wait');
  ctl(box, 'unset', 'schedule', 'freq', 'label=version');
  assert.deepEqual([statusOf(box).state, setting(box, 'freq')], ['collecting', '49']);
  assert.deepEqual(statusOf(box).settings.filter(({ key }) => key === 'label').map(({ value }) => value), ['team=a']);
});

test('a bad request changes nothing', async (box) => {
  await box.serve(['--no-collect']);
  for (const [words, message] of [
    [['freq=0'], /from 1 to/], [['frq=9'], /did you mean freq/], [['freq'], /write freq=HZ/],
    [['max-disk=5M', 'retention=soon'], /not a retention/], [['max-disk=1k'], /at least/],
    [['db=other.db'], /another database/], [['no-kernel=perhaps'], /true or false/],
    [['listen=nowhere'], /HOST:PORT/], [['public-url=x'], /public-url/], [['pid=2147483647'], /no process/],
    [['cgroup=/no/such'], /cgroup/], [['schedule=1'], /DELAY/], [[`label=a=${'x'.repeat(5000)}`], /4 KiB/],
  ]) {
    assert.match(refusal(box, 2, 'set', ...words), message);
  }
  assert.match(refusal(box, 2, 'puase'), /did you mean pause/);
  assert.match(refusal(box, 2, 'save'), /ctl save NAME/);
  assert.match(refusal(box, 1, 'pause'), /--no-collect/);
  assert.equal(fs.readFileSync(box.path('flamewell.db.settings'), 'utf8'), '');
  assert.deepEqual([statusOf(box).state, statusOf(box).disk.max_bytes], ['serving', 2048 * MIB]);

  for (const [size, bytes] of [['500M', 500 * MIB], ['1.5 GiB', 1536 * MIB], ['20MB', 2e7], ['3000000', 3e6], ['1t', MIB * MIB]]) {
    ctl(box, 'set', `max-disk=${size}`);
    assert.equal(statusOf(box).disk.max_bytes, bytes);
  }
  fs.rmSync(box.path('flamewell.db.settings'));
  assert.match(refusal(box, 1, 'set', 'max-disk=5M'), /deleted or replaced/);
  assert.equal(statusOf(box).disk.max_bytes, MIB * MIB);
});

test('ctl works on a long path, through a link, and beside clients that hang or babble', async (box) => {
  const db = box.path(`${'d'.repeat(150)}/${'n'.repeat(150)}.db`);
  fs.mkdirSync(box.path('d'.repeat(150)));
  await box.serve(['--no-collect', '--db', db]);
  fs.symlinkSync(db, box.path('flamewell.db'));
  assert.equal(statusOf(box).pid, statusOf(box, '--db', db).pid);
  ctl(box, 'shutdown');

  const daemon = await box.serve(['--no-collect', '--db', 'short.db']);
  const connect = async () => {
    const client = net.connect(box.path('short.db.sock')).on('error', () => {});
    await once(client, 'connect');
    return client;
  };
  const silent = await Promise.all(Array.from({ length: 40 }, connect));
  silent.at(-1).write('shutdown\0');
  for (const request of ['', 'shutdown', 'save\0', '\0', 'x'.repeat(200_000)]) {
    const [reply] = await once((await connect()).end(request), 'data').catch(() => ['-']);
    assert.match(String(reply), /^-/);
  }
  assert.equal(statusOf(box, '--db', 'short.db').pid, daemon.pid);
  silent.forEach((client) => client.destroy());
  assert.equal(statusOf(box, '--db', 'short.db').pid, daemon.pid);
});

test('under sudo the caller may control the daemon, others may not, and settings are still stored', ['root', 'setpriv'], async (box) => {
  fs.copyFileSync(FLAMEWELL, box.path('flamewell'));
  fs.chownSync(box.dir, OTHER_USER, OTHER_USER);
  fs.chmodSync(box.dir, 0o755);
  const env = { SUDO_UID: String(OTHER_USER), SUDO_GID: String(OTHER_USER) };
  const as = (uid, words, status) => box.run(['setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups', './flamewell', 'ctl', ...words], { status }).stderr;
  await box.serve(['--no-collect'], { env });
  as(OTHER_USER, ['set', 'max-disk=7M'], 0);
  assert.match(as(OTHER_USER + 1, ['shutdown'], 1), /use sudo/);
  fs.chmodSync(box.path('flamewell.db.sock'), 0o666);
  assert.match(as(OTHER_USER + 1, ['shutdown'], 1), /only root and the user who started/);
  as(OTHER_USER, ['shutdown'], 0);
  await box.serve(['--no-collect'], { env });
  assert.equal(statusOf(box).disk.max_bytes, 7 * MIB);
  for (const suffix of ['sock', 'settings']) assert.equal(fs.statSync(box.path(`flamewell.db.${suffix}`)).uid, OTHER_USER);
});

function importAt(box, secondsAgo, input) {
  box.flamewell(['import', '-', '--at', String(Math.floor(Date.now() / 1000) - secondsAgo), '--duration', '10s'], { input });
}

const tierOf = (box, name) => statusOf(box).disk.tiers.find((tier) => tier.name === name);

test('a daemon rolls up files imported at old times with equal totals, and keeps to its retention', async (box) => {
  await box.serve(['--no-collect', '--retention', 'raw=1h,1d=30d']);
  for (let i = 1; i <= 6; i++) importAt(box, 72 * HOUR + i * 1000, `main;old ${i}\nmain;both 10\n`);
  importAt(box, 90 * 24 * HOUR, 'main;expired 1000\n');
  importAt(box, 20, 'main;both 100\n');
  await until(() => tierOf(box, 'raw').blocks === 1 && tierOf(box, '1d').blocks, 'the rollups');
  const totals = () => Object.fromEntries(box.json(['report', '--range', 'all']).rows.map((row) => [row.name, row.total]));
  await until(() => !totals().expired, 'the oldest to expire');
  assert.deepEqual(totals(), { main: 181, both: 160, old: 21 });

  ctl(box, 'set', 'retention=1d');
  await until(() => !totals().old, 'the new retention');
  assert.deepEqual(totals(), { main: 100, both: 100 });
});

test('a daemon keeps a small disk limit, and drops the oldest data for it', async (box) => {
  await box.serve(['--no-collect', '--max-disk', '2M']);
  const name = (...seed) => createHash('sha256').update(seed.join()).digest('hex');
  const used = () => ['', '-wal'].reduce((sum, suffix) => sum + (fs.statSync(box.path(`flamewell.db${suffix}`), { throwIfNoEntry: false })?.size ?? 0), 0);
  const [files, stacks] = [30, 1000];
  for (let file = 0; file < files; file++) {
    importAt(box, (files - file) * 24 * HOUR, Array.from({ length: stacks }, (_, i) => `file${file};${name(file, i)}${name(i, file, 0)} 1\n`).join(''));
    await until(() => used() <= 2 * MIB, `room after file ${file}`);
  }
  const kept = box.json(['report', '--range', 'all']).rows.filter((row) => row.name.startsWith('file'));
  assert.equal(kept.find((row) => row.name === `file${files - 1}`).total, stacks);
  assert.ok(!kept.some((row) => row.name === 'file0'), 'the oldest is still there');
  assertBetween(statusOf(box).disk.bytes, 1, 2 * MIB, 'the size by ctl status');
});

test('a viewer that names no limits keeps the larger ones of the database', async (box) => {
  await box.serve(['--no-collect', '--max-disk', '50G', '--retention', '5y']);
  importAt(box, 3 * 365 * 24 * HOUR, 'old 1\n');
  importAt(box, 20, 'new 1\n');
  ctl(box, 'shutdown');
  await box.serve(['--no-collect']);
  await until(() => tierOf(box, '1d').blocks, 'the upkeep');
  assert.equal(statusOf(box).disk.max_bytes, 50 * 1024 * MIB);
  assert.match(setting(box, 'retention'), new RegExp(`1d=${5 * 365 * 24 * HOUR}s`));
  assert.equal(samplesIn(box, 'all'), 2);
});
