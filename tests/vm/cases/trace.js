import assert from 'node:assert/strict';

export default {
  about: '--trace follows forks, and leaves no probes behind',
  programs: ['flamewell', 'call-family'],
  script: `
    flamewell record --db trace.db --trace call-family:step -- call-family
    cat /sys/kernel/tracing/uprobe_events >left.txt`,
  check(output, sandbox) {
    const { rows } = sandbox.json(['spans', '--db', output.path('trace.db')]);
    assert.equal(rows.length, 7 * 20 + 1);
    assert.ok(rows.every((span) => span.duration >= 1e6 && !span.estimated));
    assert.match(rows[0].stack.join(';'), /_start;.*main;.*step$/);
    assert.equal(output.text('left.txt'), '');
  },
};
