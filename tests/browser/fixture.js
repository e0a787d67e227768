// One browser for a test file, and a server with ten known minutes for each test.
import assert from 'node:assert/strict';
import { after } from 'node:test';
import { test } from '../lib/harness.js';
import { launch, Tab } from './browser.js';

export const at = (minute) => `2024-03-01T10:${String(minute).padStart(2, '0')}:00Z`;
export const minutes = (from, to) => `${at(from)}..${at(to)}`;

const BEFORE = 'app;main;parse 200\napp;main;render 500\napp;main;render;write_[k] 100\napp;main;lru 200\n';
const AFTER = 'app;main;parse 1200\napp;main;render 500\napp;main;render;write_[k] 100\napp;main;arc 200\n';

let launching = null;
after(async () => (await launching)?.close());

/** browserTest(name, [needs,] async (tab, sandbox) => ...). It fails on any error in the console. */
export function browserTest(name, ...rest) {
  const body = rest.pop();
  test(name, ['chromium', ...rest[0] ?? []], async (sandbox) => {
    launching ??= launch();
    const tab = await Tab.open(await launching, { deviceScaleFactor: 2 });
    try {
      await body(tab, sandbox);
      assert.deepEqual(tab.errors, []);
    } finally {
      await tab.page.unrouteAll({ behavior: 'ignoreErrors' });
      await tab.page.close();
    }
  });
}

export function importFolded(sandbox, folded, ...flags) {
  sandbox.flamewell(['import', sandbox.write('in.folded', folded), ...flags]);
}

/** Minutes 0 to 4 hold the snapshot "before" and 6 to 10 "after", in which `parse` went from 20% to 60%. */
export function serveDeployment(sandbox) {
  importFolded(sandbox, BEFORE, '--at', at(0), '--duration', '4m', '--save', 'before', '--label', 'version=1');
  importFolded(sandbox, AFTER, '--at', at(6), '--duration', '4m', '--save', 'after', '--label', 'version=2');
  return sandbox.serve(['--no-collect']);
}
