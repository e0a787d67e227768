// A month of a half-busy 16-core host: what it takes on disk, and what questions about it cost.
// docs/performance.md has the method, and the HISTORY_ variables that shrink or reuse it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { DAY, END, HOUR, MINUTE, PROGRAMS, WINDOW, build, historyBench, record, recordingOf } from './history_build.js';
import { MIB, percent, table } from './measuring.js';

const setting = (name, small, full) => Number(process.env[`HISTORY_${name}`] ?? (process.env.HISTORY_SMALL ? small : full));
const HOURS = 24 * setting('DAYS', 2, 30);
const FULL_HOURS = Math.min(setting('FULL_HOURS', 2, 48), HOURS);
const THINNING = setting('THINNING', 120, 30);
const GROWTH_HOURS = setting('GROWTH_HOURS', 0, 2);
const RANDOM_RANGES = setting('RANDOM_RANGES', 5, 40);
const SAMPLES = 8 * 49 * WINDOW;
const ROUNDS = 3;
const AS_THE_PAGE = { top: [100] };
const YEAR = 365 * DAY;
const TARGET = { graphMs: 300, timesAnHour: 3, diffMs: 500, sampleBytes: 12, yearMib: 2048, queryMib: 256 };
const LENGTHS = [5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 19 * DAY, 30 * DAY];

const whole = (value) => Math.round(value).toLocaleString('en-US');
const sum = (values) => values.reduce((a, b) => a + b, 0);
const worst = (items, of) => items.reduce((a, b) => (of(b) > of(a) ? b : a));

function duration(seconds) {
  const [unit, name] = [[DAY, 'd'], [HOUR, 'h'], [MINUTE, 'min']].find(([length]) => seconds >= length) ?? [1, 's'];
  return `${Number((seconds / unit).toFixed(1))} ${name}`;
}

function showFits(sandbox, perfBytes) {
  console.log('\nThe generator beside its recordings; cells are real / generated.');
  const row = table(['program', 'fitted to', 'samples', 'stacks           ', 'nodes            ', 'functions      ', 'depth        ', 'B/sample     ']);
  const fits = PROGRAMS.map((program) => historyBench(sandbox, 'fit', recordingOf(program)));
  fits.forEach((fit, i) => {
    for (const [part, real, made] of [
      ['all', fit.realWindow, fit.madeWindow], ['all', fit.real, fit.made], [`1/${fit.heldOutFactor}`, fit.real, fit.predicted],
    ]) {
      const both = (show) => `${show(real)} / ${show(made)}`;
      row([PROGRAMS[i], part, whole(real.samples),
        ...['stacks', 'nodes', 'functions'].map((key) => both((side) => whole(side[key]))),
        both((side) => side.depth.toFixed(1)), both((side) => (side.bytes / side.samples).toFixed(1))]);
    }
  });
  console.log('\nDistinct stacks grow as samples to a power: at the end of the recording, and in the generator beyond it.');
  const growthRow = table(['program', 'recorded', 'generated', 'up to samples', 'with lines', 'perf -g B/sample', 'perf dwarf B/sample']);
  fits.forEach(({ exponent, real, made, stretched }, i) => growthRow([
    PROGRAMS[i], exponent.toFixed(2),
    (Math.log(stretched.stacks / made.stacks) / Math.log(stretched.samples / made.samples)).toFixed(2),
    whole(stretched.samples), percent(real.withLines), whole(perfBytes[i].fp), whole(perfBytes[i].dwarf),
  ]));
}

/** A tier's bytes are shared out between thinned and full blocks by what each costs to read. */
function blockBytes(tier, part) {
  return tier.bytes * (tier[part].cost / (tier.thin.cost + tier.full.cost)) / tier[part].blocks;
}

/** The file's size over that of its blocks: it also holds names, indexes and half-filled pages. */
const fileFactor = ({ sizes }) => sizes.bytes / sum(sizes.tiers.map((tier) => tier.bytes));
/** Where no block of a tier is free of thinned samples, the thinned ones have to do. */
const usualBytes = (tier) => blockBytes(tier, tier.full.blocks ? 'full' : 'thin');
const bytesInAYear = (tier) => usualBytes(tier) * Math.min(tier.keptSeconds, YEAR) / tier.seconds;
const yearMib = (history) => sum(history.sizes.tiers.map(bytesInAYear)) * fileFactor(history) / MIB;
const sampleBytes = (history) => usualBytes(history.sizes.tiers[0]) / history.samples;
const cpuADay = ({ cost }, step) => cost.full[step] * DAY / (cost.full.batches * WINDOW);

function showStorage(history) {
  const { cost, sizes, from, fullFrom, thinning } = history;
  console.log(`\n${duration(END - from)} in ${history.database}, ending at 23:59.`);
  console.log(`The newest ${duration(END - fullFrom)} have every ${WINDOW} s window, with ${whole(history.samples)} samples, each with a slot, a thread and a line.`);
  if (from < fullFrom) {
    console.log(`THINNED: the ${duration(fullFrom - from)} before came as 5-minute batches of ${whole(cost.thin.drawn / cost.thin.batches)} samples that weigh ${thinning} each.`);
  }
  const row = table(['tier', 'kept', 'blocks', 'MiB', 'full block, B', 'thinned block, B', 'thinned/full', 'a year, MiB']);
  for (const tier of sizes.tiers) {
    const [full, thin] = ['full', 'thin'].map((part) => blockBytes(tier, part));
    row([tier.name, duration(tier.keptSeconds), whole(tier.blocks), (tier.bytes / MIB).toFixed(1), full ? whole(full) : '-',
      thin ? whole(thin) : '-', percent(thin / full), whole(bytesInAYear(tier) / MIB)]);
  }
  console.log(`The file has ${whole(sizes.bytes / MIB)} MiB, ${fileFactor(history).toFixed(2)} times its blocks; the year below is scaled by that.`);
  console.log(`CPU for a full day: ${whole(cpuADay(history, 'putting'))} s to put, ${whole(cpuADay(history, 'rolling'))} s to roll up and expire. `
    + `Generating took ${(1e6 * cost.full.making / cost.full.drawn).toFixed(2)} µs a sample.`);
}

/** Asks a server of its own, so that memory is the query's and the first answer finds no cache but the system's. */
async function ask(sandbox, history, route, words) {
  const server = await sandbox.serve(['--no-collect', '--db', history.database]);
  const cpuMs = () => 10 * sum(fs.readFileSync(`/proc/${server.pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13).map(Number));
  const query = new URLSearchParams(Object.entries(words).map(([word, range]) => [word, range.join('..')]));
  await server.get('/api/v1/snapshots');
  const cpuBefore = cpuMs();
  const times = [];
  let body;
  for (let round = 0; round < ROUNDS; round++) {
    const start = performance.now();
    const response = await fetch(`${server.url}/api/v1/${route}?${query}`);
    body = await response.text();
    times.push(performance.now() - start);
    assert.equal(response.status, 200, `${route}?${query}: ${body}`);
  }
  const cpu = (cpuMs() - cpuBefore) / ROUNDS;
  const peakMib = fs.readFileSync(`/proc/${server.pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1] / 1024;
  server.kill();
  await server.ended;
  return { first: times[0], ms: times.sort((a, b) => a - b)[ROUNDS >> 1], cpu, peakMib, answer: JSON.parse(body) };
}

/** A quick answer counts only if it holds its range, and every sample of the time that it names. */
function checkWhole(history, { answer }, [from, to]) {
  const [usedFrom, usedTo] = [answer.from, answer.to].map((time) => Date.parse(time) / 1000);
  const expected = (Math.min(usedTo, END) - Math.max(usedFrom, history.from)) * history.samples / WINDOW;
  assert.ok(usedFrom <= from && usedTo >= to, `${from}..${to} was answered for ${usedFrom}..${usedTo}`);
  // Samples fall at random within a batch, so an edge that cuts one is off by a few deviations.
  const allowed = 6 * Math.sqrt(history.samples * (from < history.fullFrom ? 30 * history.thinning : 1));
  assert.ok(Math.abs(answer.samples - expected) <= allowed, `${from}..${to} has ${answer.samples} samples, not ${expected}`);
}

/** Lengths from 5 minutes to all, even on a log scale. Every other one ends where nothing was thinned. */
function randomRanges(history) {
  let state = 1;
  const random = () => (state = state * 48271 % 2147483647) / 2147483647;
  const span = END - history.from;
  random();
  return Array.from({ length: RANDOM_RANGES }, (_, i) => {
    const length = Math.floor(5 * MINUTE * (span / (5 * MINUTE)) ** random());
    const earliest = Math.max(history.from + length, i % 2 ? 0 : history.fullFrom);
    const to = earliest + Math.floor(random() * (END - earliest));
    return [to - length, to];
  });
}

const newest = (history, length) => [Math.max(END - length, history.from), END];

/** The two halves of the newest `length`. */
function halves(history, length) {
  const [from, to] = newest(history, length);
  const middle = Math.round((from + to) / 2);
  return { base: [from, middle], range: [middle, to] };
}

async function showQueries(sandbox, history) {
  console.log(`\nOver HTTP, with a warm page cache; ms is the median of ${ROUNDS}.`);
  const row = table(['route      ', 'range', 'ends before', 'ms', 'first ms', 'CPU ms', 'peak MiB', 'resolution', 'pruned', 'answered for']);
  const results = [];
  const show = async (route, words) => {
    const name = duration(words.range[1] - words.range[0]);
    const result = { route, ...await ask(sandbox, history, route, words), name };
    const { answer } = result;
    if (route === 'flamegraph' || route === 'report') checkWhole(history, result, words.range);
    row([route, name, duration(END - words.range[1]),
      ...[result.ms, result.first, result.cpu, result.peakMib].map(whole), answer.resolution,
      percent(answer.pruned_share), duration((Date.parse(answer.to) - Date.parse(answer.from)) / 1000)]);
    results.push(result);
    return result;
  };
  const fitting = (lengths) => lengths.filter((length) => length <= HOURS * HOUR);
  for (const length of fitting(LENGTHS)) await show('flamegraph', { range: newest(history, length) });
  const hour = results[LENGTHS.indexOf(HOUR)];
  for (const range of randomRanges(history)) await show('flamegraph', { range });
  for (const route of ['report', 'timeline', 'regressions']) {
    for (const length of fitting([HOUR, DAY, 30 * DAY])) {
      await show(route, { range: newest(history, length), ...(route === 'report' && AS_THE_PAGE) });
    }
  }
  await show('diff', { ...halves(history, 2 * HOUR), ...AS_THE_PAGE });
  const diff = await show('diff', { ...halves(history, 2 * DAY), ...AS_THE_PAGE });
  console.log('Those asked for the first 100 rows, as the page does. With a row for every function:');
  await show('report', { range: newest(history, DAY) });
  await show('diff', halves(history, 2 * DAY));
  return { hour, diff, graph: worst(results.filter(({ route }) => route === 'flamegraph'), ({ ms }) => ms), hungriest: worst(results, ({ peakMib }) => peakMib) };
}

async function figuresAt(sandbox, samples) {
  const history = await build(sandbox, { hours: GROWTH_HOURS, fullHours: GROWTH_HOURS, samples, thinning: 1 });
  const all = newest(history, GROWTH_HOURS * HOUR);
  const results = {};
  for (const range of [newest(history, 5 * MINUTE), newest(history, HOUR), all]) {
    const result = await ask(sandbox, history, 'flamegraph', { range });
    checkWhole(history, result, range);
    results[`flame graph of ${duration(range[1] - range[0])}, ms`] = result;
  }
  for (const route of ['report', 'timeline', 'regressions']) results[`${route}, ms`] = await ask(sandbox, history, route, { range: all, ...(route === 'report' && AS_THE_PAGE) });
  results['diff of its halves, ms'] = await ask(sandbox, history, 'diff', { ...halves(history, GROWTH_HOURS * HOUR), ...AS_THE_PAGE });
  return {
    ...Object.fromEntries(Object.entries(results).map(([name, { ms }]) => [name, ms])),
    'peak query memory, MiB': Math.max(...Object.values(results).map(({ peakMib }) => peakMib)),
    'bytes a raw sample': sampleBytes(history),
    ...Object.fromEntries(history.sizes.tiers.map((tier) => [`a ${tier.name} block, KiB`, usualBytes(tier) / 1024])),
    'a year of blocks with no disk limit, MiB': sum(history.sizes.tiers.map(bytesInAYear)) / MIB,
    'putting a day, CPU s': cpuADay(history, 'putting'),
    'rolling up a day, CPU s': cpuADay(history, 'rolling'),
  };
}

async function showGrowth(sandbox) {
  console.log(`\nAt ten times the samples. Both histories are only ${GROWTH_HOURS} h long, and their 1d block holds no more than that.`);
  const [usual, tenfold] = [await figuresAt(sandbox, SAMPLES), await figuresAt(sandbox, 10 * SAMPLES)];
  const row = table(['samples a window'.padEnd(40), whole(SAMPLES), whole(10 * SAMPLES), 'times']);
  for (const name of Object.keys(usual)) {
    row([name, ...[usual[name], tenfold[name], tenfold[name] / usual[name]].map((value) => value.toFixed(1))]);
  }
}

function showTargets(history, { hour, diff, graph, hungriest }, perfBytes) {
  const perf = perfBytes.flatMap(Object.values);
  console.log(HOURS < 30 * 24 || FULL_HOURS < 48 ? '\nThe targets are for 30 days with two full ones at the end; this history is SMALLER.' : '');
  const row = table(['target'.padEnd(56), 'measured', 'at most', 'verdict']);
  for (const [name, value, limit] of [
    [`slowest flame graph (${graph.name}), ms`, graph.ms, TARGET.graphMs],
    ['the same, in times that of the last hour', graph.ms / hour.ms, TARGET.timesAnHour],
    ['diff of two days, ms', diff.ms, TARGET.diffMs],
    [`bytes a raw sample (perf: ${whole(Math.min(...perf))} to ${whole(Math.max(...perf))})`, sampleBytes(history), TARGET.sampleBytes],
    ['the same, with its share of the rest of the file', sampleBytes(history) * fileFactor(history), TARGET.sampleBytes],
    ['a year, MiB', yearMib(history), TARGET.yearMib],
    [`peak query memory (${hungriest.route} of ${hungriest.name}), MiB`, hungriest.peakMib, TARGET.queryMib],
  ]) row([name, value.toFixed(1), limit, value <= limit ? 'met' : 'MISSED']);
}

export default async function (sandbox) {
  const perfBytes = [];
  for (const program of PROGRAMS) perfBytes.push(await record(sandbox, program));
  showFits(sandbox, perfBytes);
  const history = await build(sandbox, { hours: HOURS, fullHours: FULL_HOURS, samples: SAMPLES, thinning: THINNING });
  showStorage(history);
  const results = await showQueries(sandbox, history);
  if (GROWTH_HOURS) await showGrowth(sandbox);
  showTargets(history, results, perfBytes);
}
