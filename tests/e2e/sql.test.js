// `sql` on the command line, over HTTP, and as an extension. tests/unit/sql_test.c has the sums by tier.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { BUILD, FLAMEWELL, ROOT, test } from '../lib/harness.js';

const EXTENSION = path.join(BUILD, 'libflamewell-sql');
const MANUAL = fs.readFileSync(path.join(ROOT, 'docs/sql.md'), 'utf8');
const PYTHON = '/usr/bin/python3';
const FOREVER = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)';
const ODD_NAMES = ['=1+1', '007', 'a"b,c', '\x1b[31mred', "') DROP TABLE run--", '<b>é</b>'];

// Users' statements rely on these. Columns may be added after the last that is not hidden.
const PROMISED = {
  samples: 'time# until# resolution type unit is_level# host comm pid# tid# thread labels function image file line# '
    + 'stack count# value% estimated#',
  stacks: 'time# until# resolution type unit is_level# host comm labels function image stack count# value% estimated#',
  functions: 'time# until# resolution type unit is_level# host comm labels function image self% total% estimated#',
  frames: 'depth# function image kind file line#',
  spans: 'time# domain name host comm pid# tid# thread labels track start# duration# self% wait# bytes# stack '
    + 'estimated# run id# parent# cause#',
  span_sums: 'time# until# resolution domain name host comm labels calls# total% self% wait# bytes# min% max% estimated#',
  counters: 'time# resolution name unit host comm labels value% count# min% max%',
  notes: 'time# until# resolution topic host comm labels code message count# is_loss#',
  snapshots: 'name time# until# matchers',
};

function fill(box) {
  const load = (input, ...flags) => box.flamewell(['import', '-', '--duration', '10s', ...flags], { input });
  const cpu = (name, hour) => ['--type', 'cpu', '--save', name, '--at', `2026-03-01T${hour}:00:00Z`, '--label', `pod=${name}`,
    '--label', 'host=web-1'];
  load('main;parse;malloc 30\nmain;walk;walk 10\nmain 2\n', ...cpu('before', 10));
  load('main;parse;malloc 50\nmain;walk;malloc 5\n', ...cpu('after', 11));
  load(ODD_NAMES.map((name) => `${name} 1.25\n`).join(''), '--save', 'odd', '--at', '2026-03-01T09:00:00Z');
  box.flamewell(['import', path.join(ROOT, 'tests/fixtures/gpu-trace.txt'), '--at', '2026-03-01T12:00:00Z']);
}

const rowsOf = (box, statement, ...flags) => box.json(['sql', statement, ...flags]).rows.map(Object.values);
const blocksOf = (language) => [...MANUAL.matchAll(new RegExp(`\`\`\`${language}\n([^\`]*)`, 'g'))].map((match) => match[1]);

/** A program that loads a sanitized library must start with the sanitizer's. */
function hostEnv(box, more = {}) {
  const runtime = box.run(['ldd', `${EXTENSION}.so`]).stdout.match(/\/\S*libasan\S*/)?.[0];
  return { ...more, ...runtime && { LD_PRELOAD: runtime, ASAN_OPTIONS: 'detect_leaks=0' } };
}

test('the views are as promised, and as documented', (box) => {
  fill(box);
  const marks = { INTEGER: '#', NUMERIC: '%', TEXT: '' };
  const found = {};
  for (const [view, column, type] of rowsOf(box, 'SELECT v.name, c.name, c.type FROM sqlite_schema v, pragma_table_info(v.name) c')) {
    (found[view] ??= []).push(column + marks[type]);
  }
  assert.deepEqual(Object.fromEntries(Object.entries(found).map(([view, columns]) => [view, columns.join(' ')])), PROMISED);
  for (const [view, columns] of Object.entries(PROMISED)) {
    const listed = MANUAL.match(new RegExp(`^\\| \`${view}\` \\|.*\\| (.*) \\|$`, 'm'))[1];
    assert.equal(listed.replaceAll('`', ''), columns.replace(/[#%]/g, ''));
  }
});

test('the examples of the manual give the right rows, by command and by extension', ['sqlite3', PYTHON], (box) => {
  fill(box);
  const report = box.json(['report', '--range', 'all', '--type', 'cpu']).rows;
  const expected = [
    report.map((row) => [row.name, row.self, row.total]),
    [['2026-03-01T10:00:00Z', 'before', 42 / 3600e9], ['2026-03-01T11:00:00Z', 'after', 55 / 3600e9]],
    [['parse', 80], ['walk', 5]],
    [['after', 55], ['before', 42]],
    box.json(['spans', '--type', 'gpu', '--sort', 'wait', '--top', '3']).rows.map((row) => [row.time, row.process, row.name, row.wait / 1e6]),
  ];
  const examples = blocksOf('sql');
  const env = hostEnv(box);
  assert.deepEqual(examples.map((example) => rowsOf(box, example)), expected);
  const shell = (example) => box.run(['sqlite3', '-readonly', '-json', 'flamewell.db', `.load ${EXTENSION}`, example], { env });
  assert.deepEqual(examples.map((example) => JSON.parse(shell(example).stdout).map(Object.values)), expected);

  const installed = (text) => text.replace('/usr/local/lib/libflamewell-sql', EXTENSION);
  const count = `${rowsOf(box, 'SELECT count(*) FROM samples')}\n`;
  assert.equal(box.sh(installed(blocksOf('sh')[1]), { env }).stdout, count);
  assert.equal(box.run([PYTHON, '-c', installed(blocksOf('python')[0])], { env }).stdout, count);
  assert.match(box.sh(blocksOf('sh')[0].replace('flamewell', FLAMEWELL).replace('1h', 'all')).stdout, /^host +seconds\n.*9\.7e-08\n$/);
});

test('names stay text in every format', (box) => {
  fill(box);
  const statement = "SELECT function, value, -1 AS value FROM stacks('odd') ORDER BY 1";
  const answer = box.json(['sql', statement]);
  assert.deepEqual(answer.rows, [...ODD_NAMES].sort().map((name) => ({ function: name, value: 1.25, 'value:1': -1 })));
  const csv = box.flamewell(['sql', statement, '--format', 'csv']).stdout;
  for (const line of ["'=1+1,1.25,-1", '"a""b,c",1.25,-1']) assert.ok(csv.split('\n').includes(line), csv);
  for (const text of [csv, box.flamewell(['sql', statement]).stdout]) assert.ok(text.includes('\\x1b[31mred'), text);
  assert.equal(box.flamewell(['sql', "SELECT 9007199254740993 a, NULL b, x'00ff' c, 1e999 d", '--format', 'json']).stdout.split('"rows":')[1],
    '[{"a":9007199254740993,"b":null,"c":"00ff","d":null}]}\n');
});

test('it only reads, and says what is wrong with a statement', (box) => {
  fill(box);
  const files = () => fs.readdirSync(box.dir).map((name) => [name, name.endsWith('shm') || fs.readFileSync(box.path(name))]);
  const before = files();
  const refused = [
    'DELETE FROM samples', 'DROP TABLE samples', 'CREATE TEMP TABLE t(a)', "ATTACH 'new.db' AS n", "ATTACH 'flamewell.db' AS n",
    "VACUUM INTO 'copy.db'", 'PRAGMA temp_store=FILE', 'PRAGMA hard_heap_limit=1', "SELECT load_extension('x')", 'BEGIN',
    'SELECT * FROM pragma_database_list', "SELECT fts3_tokenizer('simple')",
  ];
  const mistakes = [
    ...refused.map((statement) => [statement, /refused: sql only reads/]),
    ['SELECT 1; SELECT 2', /more than one statement/],
    ['SELECT 1; PRAGMA query_only=OFF', /more than one statement/],
    ['/* nothing */', /no statement/],
    ["SELECT writefile('x', 'y')", /no such function/],
    ['SELECT * FROM Sample', /did you mean samples\?/],
    ['SELECT * FROM block', /The views are samples, stacks/],
    ['SELECT s.fuction FROM stacks s', /did you mean function\?/],
    ['SELECT "pod" FROM stacks', /labels->>'KEY'/],
    ["SELECT * FROM stacks('befor')", /did you mean @before\?/],
    ["SELECT * FROM stacks WHERE snapshot LIKE 'b%'", /snapshot = 'NAME'/],
    ["SELECT * FROM stacks WHERE time > '2026-03-01'", /parse_time\('2026-03-01'\)/],
    ['SELECT * FROM frames', /frames\(s\.stack_id\)/],
    ["SELECT * FROM frames('main;parse')", /no stack_id/],
    ["SELECT * FROM frames('999999')", /no stack_id/],
    ["SELECT 'a' REGEXP '('", /parenthesis/],
    ['SELECT * FROM stacks WHERE host = $host', /parameter/],
  ];
  for (const [statement, message] of mistakes) assert.match(box.flamewell(['sql', statement], { status: 2 }).stderr, message, statement);
  assert.deepEqual(files(), before);
  assert.deepEqual(rowsOf(box, "-- walkers\n; SELECT sum(value) FROM stacks WHERE stack REGEXP 'walk;m'; -- done"), [[5]]);
  assert.match(box.flamewell(['sql', 'SELECT 1', '--range', '2020-01-01..2020-01-02']).stderr, /covers 2026-03-01T09/);
  assert.match(box.flamewell(['sql', 'SELECT 1 FROM stacks WHERE time < unixepoch()']).stderr, /looks like seconds/);
});

test('limits end a statement with an error, and the server goes on', async (box) => {
  fill(box);
  const fails = (statement, ...flags) => box.flamewell(['sql', statement, ...flags], { status: 1 }).stderr;
  assert.match(fails(`${FOREVER} SELECT count(*) FROM n`, '--timeout', '50ms'), /time limit/);
  assert.match(fails(`${FOREVER} SELECT i FROM n ORDER BY -i`, '--memory-limit', '2MiB'), /more than 2\S* MiB of memory/);
  assert.match(fails(`${FOREVER} SELECT i FROM n`, '--memory-limit', '2MiB'), /answer is larger than 2\S* MiB/);

  const server = await box.serve(['--no-collect']);
  const route = (query, more) => `/api/v1/sql?${new URLSearchParams({ query, ...more })}`;
  for (const [query, more, status, message] of [
    [`${FOREVER} SELECT count(*) FROM n`, { timeout: '50ms' }, 504, /time limit/],
    [`${FOREVER} SELECT zeroblob(500000) FROM n ORDER BY -i`, {}, 400, /128 MiB of memory/],
    [`${FOREVER} SELECT hex(zeroblob(100000)) FROM n`, {}, 400, /answer is larger than 16/],
    ['SELECT hex(zeroblob(1000000))', {}, 400, /value is longer than 1/],
    ['DELETE FROM samples', {}, 400, /refused/],
    ['', {}, 400, /query/],
  ]) {
    const response = await fetch(server.url + route(query, more));
    assert.match((await response.json()).error.message, message);
    assert.equal(response.status, status);
  }
  const statement = 'SELECT * FROM samples';
  const answer = await server.get(route(statement, { range: '@before' }));
  assert.equal(answer.rows.length, 3);
  assert.deepEqual(answer, box.json(['sql', statement, '--range', '@before']));
});

test('a damaged window is skipped and reported', ['sqlite3'], (box) => {
  fill(box);
  box.run(['sqlite3', 'flamewell.db', 'UPDATE block_data SET batch = substr(batch, 1, 30) WHERE block = 1']);
  const statement = "SELECT sum(value) AS total FROM stacks WHERE type = 'cpu'";
  const answer = box.json(['sql', statement]);
  assert.deepEqual([answer.rows, answer.partial], [[{ total: 55 }], true]);
  assert.match(answer.warnings[0], /window at 2026-03-01T10:00:00Z was skipped/);
  // A narrower statement does not come near it.
  for (const narrow of [`${statement} AND time >= parse_time('2026-03-01T10:30:00Z')`, statement.replace('cpu', 'gpu'),
    `${statement} AND snapshot = 'after'`, `${statement} AND host = 'elsewhere'`]) {
    assert.equal(box.json(['sql', narrow]).partial, false, narrow);
  }
  const shell = box.run(['sqlite3', ':memory:', `.load ${EXTENSION}`, statement, 'SELECT flamewell_warnings()'], { env: hostEnv(box) });
  assert.match(shell.stdout, /^55\n\["the window at .* was skipped/);
  assert.match(shell.stderr, /was skipped/);
});

test('the extension keeps its host\'s locks, sees new data, and serves another database', [PYTHON], (box) => {
  fill(box);
  box.run([PYTHON, '-c', `
import os, sqlite3, subprocess, sys
def connect(name):
    db = sqlite3.connect(name, isolation_level=None)
    db.enable_load_extension(True)
    db.load_extension(sys.argv[1])
    db.load_extension(sys.argv[1])
    return db
def total(db):
    return db.execute("SELECT sum(value) FROM stacks WHERE type = 'cpu'").fetchall()[0][0]
def others_can_write():
    probe = "import sqlite3; sqlite3.connect('flamewell.db', timeout=0).execute('BEGIN IMMEDIATE')"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0

db = connect("flamewell.db")
db.execute("BEGIN IMMEDIATE")
assert total(db) == 97 and not others_can_write()
db.execute("ROLLBACK")
assert others_can_write()
subprocess.run([sys.argv[2], "import", "-", "--type", "cpu"], input=b"main 3", check=True)
assert total(db) == 100

try:
    connect("mine.db")
    assert False
except sqlite3.OperationalError as error:
    assert "FLAMEWELL_DB" in str(error), error
os.environ["FLAMEWELL_DB"] = "flamewell.db"
mine = connect("mine.db")
os.chdir("/")
mine.execute("CREATE TABLE copy AS SELECT * FROM stacks('before')")
assert mine.execute("SELECT sum(value) FROM copy").fetchone() == (42,)
`, EXTENSION, FLAMEWELL], { env: hostEnv(box) });
});

test('permission to read is enough', ['root', 'sqlite3'], (box) => {
  fill(box);
  fs.chmodSync(box.dir, 0o755);
  fs.copyFileSync(FLAMEWELL, box.path('flamewell'));
  fs.copyFileSync(`${EXTENSION}.so`, box.path('views.so'));
  const nobody = { uid: 65534, gid: 65534 };
  const statement = "SELECT sum(value) AS total FROM stacks WHERE type = 'cpu'";
  assert.equal(box.run(['./flamewell', 'sql', statement, '--format', 'csv'], nobody).stdout, 'total\n97\n');
  assert.equal(box.run(['sqlite3', '-readonly', 'flamewell.db', '.load ./views', statement], { ...nobody, env: hostEnv(box) }).stdout, '97\n');
});
