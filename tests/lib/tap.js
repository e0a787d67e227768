// Reads the TAP that cmocka and node:test print.

/**
 * Collects results from lines of TAP. A result is {name, outcome, detail}; the outcome is 'passed',
 * 'failed' or 'skipped', and the detail is the reason for a skip or what came after a failure.
 */
export class TapReader {
  results = [];
  planned = null;
  topLevelCount = 0;
  /** Lines that belong to no failure, such as a crash's last words. */
  stray = [];
  #failure = null;

  /** Returns the result that the line opens, if it opens one. */
  read(line) {
    const plan = line.match(/^1\.\.(\d+)/);
    const point = line.match(/^( *)(not )?ok \d+(?: -)? *(.*?)(?: *(?<!\\)# (SKIP|TODO) *(.*))?$/);
    if (plan) this.planned = (this.planned ?? 0) + Number(plan[1]);
    if (plan || /^ *(# Subtest|\.\.\.$)/.test(line)) this.#failure = null;
    else if (!point) this.#keep(line);
    if (!point) return null;

    const [, indent, not, name, directive, reason] = point;
    const outcome = directive ? 'skipped' : not ? 'failed' : 'passed';
    // cmocka puts a skipped test's name where the reason belongs.
    const result = { name: (name || reason).replace(/\\([\\#])/g, '$1'), outcome, detail: (name && reason) || '' };
    if (!indent) this.topLevelCount++;
    this.#failure = outcome === 'failed' ? result : null;
    this.results.push(result);
    return result;
  }

  #keep(line) {
    if (/^(TAP version| *(---|duration_ms:|type:|failureType:|code:)|# (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms|(not )?ok) )/.test(line)) return;
    if (this.#failure) this.#failure.detail += `${line}\n`;
    else this.stray.push(line);
  }
}
