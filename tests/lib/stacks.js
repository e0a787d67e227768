// Building workloads, and judging folded stacks.
import assert from 'node:assert/strict';
import path from 'node:path';
import { WORKLOADS, assertBetween } from './harness.js';

/** Builds tests/workloads/NAME.c as distributions do, and returns the program's path. */
export function compile(sandbox, name, { as = name, flags = [] } = {}) {
  sandbox.run(['gcc', '-O2', '-fomit-frame-pointer', '-pthread', '-I', WORKLOADS, ...flags,
    '-o', sandbox.path(as), path.join(WORKLOADS, `${name}.c`)]);
  return sandbox.path(as);
}

/** In a chain `a;b` is a direct call, `...` any frames, `*` any part of a name, `a{9}` nine of a. */
function chainPattern(chain) {
  const parts = chain.split(';').map((part) => {
    if (part === '...') return '(?:[^;]*;)*?';
    const [, name, times = ''] = part.match(/^(.*?)(\{\d+\})?$/);
    return `(?:${name.replace(/[.+?^${}()|[\]\\]/g, '\\$&').replaceAll('*', '[^;]*')};)${times}`;
  });
  return new RegExp(`;${parts.join('')}`);
}

export class Stacks {
  constructor(folded) {
    this.rows = folded.split('\n').filter(Boolean).map((line) => {
      const space = line.lastIndexOf(' ');
      return { stack: line.slice(0, space), count: Number(line.slice(space + 1)) };
    }).sort((a, b) => b.count - a.count);
    this.total = this.rows.reduce((sum, row) => sum + row.count, 0);
  }

  count(chain) {
    const pattern = chainPattern(chain);
    return this.rows.reduce((sum, row) => sum + (pattern.test(`;${row.stack};`) ? row.count : 0), 0);
  }

  percent(chain) {
    return 100 * this.count(chain) / Math.max(this.total, 1);
  }

  expect(low, high, chain) {
    assertBetween(this.percent(chain), low, high, `${this}\nThe percentage with ${chain}`);
  }

  toString() {
    return this.rows.slice(0, 8).map((row) => `${row.count} ${row.stack.slice(0, 400)}`).join('\n');
  }
}

export function exported(sandbox, query = []) {
  return new Stacks(sandbox.flamewell(['export', '--format', 'folded', ...query]).stdout);
}

/** Records with these arguments. The stacks gain `stderr`. */
export function recorded(sandbox, args, options) {
  const { stderr } = sandbox.flamewell(['record', ...args], options);
  const stacks = exported(sandbox, ['--range', '@last']);
  assert.ok(stacks.total > 0, `no samples: ${stderr}`);
  return Object.assign(stacks, { stderr });
}
