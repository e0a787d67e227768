// quick
// Timelines and heat maps.
import assert from 'node:assert/strict';
import { assertBetween, test } from '../lib/harness.js';
import { compile } from '../lib/stacks.js';

const sum = (values) => values.reduce((all, value) => all + value, 0);

test('a timeline splits by a label, and folds the small series into one', async (box) => {
  for (const [at, value, ...label] of [[0, 80, 'v=big'], [10, 20, 'v==1+1'], [10, 6, 'v=small'], [30, 4]]) {
    box.flamewell(['import', '-', '--at', `${1700000000 + at}`, '--duration', '10s', ...label.flatMap((text) => ['--label', text])],
      { input: `main ${value}\n` });
  }
  const words = ['timeline', '--range', 'all', '--buckets', '5', '--by', 'label:v'];
  const answer = box.json([...words, '--top', '2']);
  assert.deepEqual(answer.series, [
    { name: 'big', total: 80, values: [80, 0, 0, 0] },
    { name: '=1+1', total: 20, values: [0, 20, 0, 0] },
    { name: '[other]', total: 10, folded: 2, values: [0, 6, 0, 4] },
  ]);
  assert.deepEqual(answer.covered, [1, 1, 0, 1]);
  assert.match(box.flamewell(words).stdout, /\|█ · \| +big\n.*\| ▂· \| +=1\+1\n.*small\n.*\| {2}·▁\| +\[none\]\n/);
  assert.match(box.flamewell([...words, '--format', 'csv']).stdout, /^2023-11-14T22:13:30Z,'=1\+1,20,1$/m);
  assert.match(box.flamewell(['timeline', '--by', 'function'], { status: 2 }).stderr, /label:KEY; to follow a function, use focus/);
  const server = await box.serve(['--no-collect']);
  assert.deepEqual(await server.get('/api/v1/timeline?range=all&buckets=5&by=label:v&top=2'), answer);

  const map = await server.get('/api/v1/heatmap?range=all');
  assert.deepEqual([map.max, map.untimed, map.partial, map.seconds[0][0], map.seconds[25][0]], [0, 110, true, 0, null]);
  assert.match(box.flamewell(['heatmap', '--range', '25h'], { status: 2 }).stderr, /at most 24 hours/);
  for (const part of ['300', '400ms..300ms', '0ms..2s', '10ms..40ms']) {
    assert.match(box.flamewell(['report', '--subsecond', part], { status: 2 }).stderr, /such as 200ms\.\.300ms/);
  }
  const untimed = box.json(['report', '--range', 'all', '--subsecond', '0ms..500ms']);
  assert.deepEqual([untimed.total, untimed.partial], [0, true]);
});

test('a heat map shows a periodic spike, and each selection has exactly its samples', ['bpf', 'gcc'], async (box) => {
  const program = compile(box, 'periodic_spike');
  box.flamewell(['record', '--save', 'job', '--', program, '3']);
  const map = box.json(['heatmap', '--range', '@job']);
  const start = Date.parse(map.start);
  const timeOf = (cell) => new Date(start + 20 * cell).toISOString();
  const cells = map.seconds.flat();
  // Other data of the same time must stay out of the selections of a snapshot.
  box.flamewell(['import', '-', '--type', 'cpu', '--at', timeOf(66)], { input: 'intruder 1000000\n' });

  const band = (from, to, seconds = map.seconds) => sum(seconds.flatMap((second) => second.slice(from, to)));
  assert.equal(sum(cells), map.total);
  assertBetween((band(15, 20) + band(35, 37)) / map.total, 0.8, 1, 'the share of the two bands');
  assert.equal(map.seconds.filter((second) => band(15, 20, [second]) > 0).length >= 3, true);
  const table = box.flamewell(['heatmap', '--range', '@job']).stdout;
  assert.match(table, /Z \|.{15}[ ░▒▓]{0,4}█/);
  assert.equal(box.json(['report', '--range', table.match(/--range (\S+)/)[1]]).total, map.max);
  const csv = box.flamewell(['heatmap', '--range', '@job', '--format', 'csv']).stdout.trim().split('\n').slice(1);
  assert.deepEqual(csv.map((line) => Number(line.split(',')[1])), cells.filter((cell) => cell !== null));

  const server = await box.serve(['--no-collect']);
  assert.deepEqual(await server.get('/api/v1/heatmap?range=@job'), map);
  const graph = (from, to, more = '') => server.get(`/api/v1/flamegraph?exact=1&range=@job:${timeOf(from)}..${timeOf(to)}${more}`);
  for (let from = 0; from < cells.length; from += 7) {
    for (const length of [1, 61]) assert.equal((await graph(from, from + length)).total, sum(cells.slice(from, from + length)), `cell ${from}`);
  }
  for (const [from, to, wanted, unwanted] of [[15, 20, 'spike', 'tick'], [35, 37, 'tick', 'spike']]) {
    const rectangle = await graph(50, 150, `&subsecond=${20 * from}ms..${20 * to}ms`);
    assert.equal(rectangle.total, band(from, to, map.seconds.slice(1, 3)));
    const { rows, total } = box.json(['report', '--range', '@job', '--subsecond', `${20 * from}ms..${20 * to}ms`]);
    const shareOf = (name) => (rows.find((row) => row.name === name)?.total ?? 0) / total;
    assert.ok(shareOf(wanted) > 0.7 && shareOf(unwanted) < 0.1, JSON.stringify(rows));
  }
  // A range that cuts a cell shows all of it.
  const inner = await server.get(`/api/v1/heatmap?range=@job:${new Date(start + 2307).toISOString()}..${new Date(start + 2393).toISOString()}`);
  assert.deepEqual(inner.seconds[0].slice(14, 21), [null, ...map.seconds[2].slice(15, 20), null]);

  for (const by of ['process', 'thread', 'label:pid']) {
    const { series } = box.json(['timeline', '--range', '@job', '--by', by]);
    assert.match(series[0].name, by === 'label:pid' ? /^\d+$/ : /^periodic_spike$/);
    assert.equal(sum(series.flatMap(({ values }) => values)), map.total);
  }
});
